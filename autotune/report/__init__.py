"""HTML, CSV and JSON from a library's folder alone: nothing here loads the library or compiles."""

from autotune.report.command import report, write_report

__all__ = ["report", "write_report"]
