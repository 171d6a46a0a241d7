"""TOML files and presets to problems."""

from autotune.workload.entry import problem_from_entry
from autotune.workload.names import check_name
from autotune.workload.reader import Workload, preset_names, read_workload

__all__ = ["Workload", "check_name", "preset_names", "problem_from_entry", "read_workload"]
