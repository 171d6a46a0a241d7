"""Verifies and times variants, in a child process."""

from autotune.measure.results import CandidateError, Failure, Peaks, Rig
from autotune.measure.runner import ProcessRig

__all__ = ["CandidateError", "Failure", "Peaks", "ProcessRig", "Rig"]
