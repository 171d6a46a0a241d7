"""Verifies and times variants, in a child process."""

from autotune.measure.results import CandidateError, Failure, Peaks, Runner
from autotune.measure.runner import ProcessRunner

__all__ = ["CandidateError", "Failure", "Peaks", "ProcessRunner", "Runner"]
