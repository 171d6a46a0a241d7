"""From an ONNX file to fused steps, their problems and a memory plan. Only reading needs `onnx`."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from autotune.graph.program import Program, printable
from autotune.graph.samples import Source, read_samples
from autotune.ops.custom import Definition
from autotune.util import interrupts
from autotune.util.errors import InputError

__all__ = ["Program", "is_model", "read_model"]


def is_model(source: str | Path) -> bool:
    return Path(source).suffix.lower() == ".onnx"


def read_model(
    path: str | Path,
    dims: Mapping[str, int | Sequence[int]] | None = None,
    samples: Source | None = None,
    ops: Mapping[str, str] | None = None,
) -> Program:
    """A program with `refusals` cannot run, but still lists its tunable layers."""
    if not find_spec("onnx"):
        raise InputError(f"{path}: reading a model needs the package onnx: pip install onnx")
    from autotune.graph.compiling import compile_model
    from autotune.graph.onnx.reading import OnnxModel

    lists = {name: [size] if isinstance(size, int) else size for name, size in (dims or {}).items()}
    own_ops = {
        node.removeprefix("ai.onnx.").lstrip("."): Definition.find(op, Path())
        for node, op in (ops or {}).items()
    }

    # Constants may hold any value, and fold as they would have run.
    with np.errstate(all="ignore"), interrupts.immediate():
        try:
            model = OnnxModel(Path(path), own_ops)
            return compile_model(
                model, Path(path), lists, [] if samples is None else read_samples(samples, model.inputs)
            )
        except InputError as error:
            raise InputError(f"{path}: {printable(str(error))}") from None
        except MemoryError:
            raise InputError(f"{path}: there is not enough memory to read it") from None
