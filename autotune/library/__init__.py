"""Writes and loads generated/NAME."""

from autotune.library.folder import reserved
from autotune.library.loading import load
from autotune.library.sources import Winner
from autotune.library.writer import write_library

__all__ = ["Winner", "load", "reserved", "write_library"]
