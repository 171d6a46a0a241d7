"""Renders templates, compiles them, and caches the objects."""

from autotune.codegen.compiler import CompileError, Compiler
from autotune.core.unit import Unit

__all__ = ["CompileError", "Compiler", "Unit"]
