"""Writes and loads generated/NAME."""

from autotune.library.folder import check_destination
from autotune.library.loading import load
from autotune.library.sources import Winner
from autotune.library.writer import write_library

__all__ = ["Winner", "check_destination", "load", "write_library"]
