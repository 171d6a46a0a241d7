"""What every contestant gets in the race of a whole model, and how its outputs are compared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from autotune.graph import read_model
from autotune.library.profiling import sample_inputs
from autotune.ops import Array
from autotune.util.errors import InputError

UNRELATED = 1e30  # an error that JSON can hold, as it cannot hold infinity


@dataclass(frozen=True)
class Runner:
    call: Callable[[], object]
    read: Callable[[], Sequence[Array]]  # the last call's outputs


@dataclass(frozen=True)
class ModelCase:
    file: Path
    dims: Mapping[str, int]
    inputs: Mapping[str, Array]
    outputs: Sequence[Any]  # each with a name, a shape and a dtype
    threads: int

    @classmethod
    def of(cls, model: Any, file: Path, dims: Mapping[str, int], threads: int) -> "ModelCase":
        return cls(file, dims, sample_inputs(model), model.outputs, threads)

    def runner(self, model: Any) -> Runner:
        return Runner(lambda: model.run(self.inputs), lambda: model.run(self.inputs))


def require_same_file(model: Any, file: Path, dims: Mapping[str, int]) -> None:
    program = read_model(file, dims)
    require_same_inputs(model, program.inputs, file)
    ours, theirs = [port.name for port in model.outputs], [name for name, _ in program.outputs]
    if ours != theirs:
        raise InputError(f"{file} has the outputs {theirs}, but the library's model has {ours}")


def require_same_inputs(model: Any, inputs: Iterable[Any], owner: Path) -> None:
    ours, theirs = _spelled(model.inputs), _spelled(inputs)
    if ours != theirs:
        raise InputError(f"{owner} takes the inputs {theirs}, but the library's model takes {ours}")


def _spelled(ports: Iterable[Any]) -> str:
    return ", ".join(sorted(f"{port.name!r} {port.dtype}{list(port.shape)}" for port in ports))


def relative_error(outputs: Sequence[Array], expected: Sequence[Array]) -> float:
    """The relative L2 error of the worst output. A NaN or an infinity must be matched."""
    if [x.shape for x in outputs] != [x.shape for x in expected]:
        return UNRELATED
    errors = [0.0]
    for output, reference in zip(outputs, expected, strict=True):
        finite = np.isfinite(reference)
        got, wanted = output[finite].astype(np.float64), reference[finite].astype(np.float64)
        if not (
            np.isfinite(got).all() and np.array_equal(output[~finite], reference[~finite], equal_nan=True)
        ):
            return UNRELATED
        errors.append(float(np.linalg.norm(got - wanted)) / (float(np.linalg.norm(wanted)) or 1.0))
    return min(max(errors), UNRELATED)
