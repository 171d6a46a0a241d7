"""The race of a tuned library against its peers. docs/benchmarking.md gives the method."""

from autotune.bench.command import bench

__all__ = ["bench"]
