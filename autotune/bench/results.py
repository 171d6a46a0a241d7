"""Released programs read bench.json through this module."""

from autotune.core.bench_results import BENCH_FILE, Bench, read_bench

__all__ = ["BENCH_FILE", "Bench", "read_bench"]
