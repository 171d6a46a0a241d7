"""From an ONNX file to fused steps, their problems and a memory plan. Only reading needs `onnx`."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from autotune.graph.lowering import lower
from autotune.graph.passes import fuse
from autotune.graph.program import Program, printable
from autotune.util import interrupts
from autotune.util.errors import InputError

__all__ = ["Program", "is_model", "read_model"]


def is_model(source: str | Path) -> bool:
    return Path(source).suffix.lower() == ".onnx"


def read_model(path: str | Path, dims: Mapping[str, int] | None = None) -> Program:
    """A program with `refusals` cannot run, but still lists its tunable layers."""
    if not find_spec("onnx"):
        raise InputError(f"{path}: reading a model needs the package onnx: pip install onnx")
    from autotune.graph.onnx.reading import read_graph

    # Constants may hold any value, and fold as they would have run.
    with np.errstate(all="ignore"), interrupts.immediate():
        try:
            graph = read_graph(Path(path), dims or {})
            fuse(graph)
            return lower(graph, Path(path))
        except InputError as error:
            raise InputError(f"{path}: {printable(str(error))}") from None
        except MemoryError:
            raise InputError(f"{path}: there is not enough memory to read it") from None
