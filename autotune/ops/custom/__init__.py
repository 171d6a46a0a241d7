"""Users' own ops: from a subclass of `Op` in their file to a problem like any other."""

from autotune.ops.custom.definition import Definition, names_a_file
from autotune.ops.custom.problem import Custom

__all__ = ["Custom", "Definition", "names_a_file"]
