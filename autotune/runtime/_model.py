"""The model of a library that was tuned from an ONNX file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import DTYPES, Array, DType, Shape, allocator, as_input, require_shape
from ._native import check, construct, ffi, lib, read_shape, text
from ._plans import Plans

_FOLDER = os.fsencode(os.path.join(os.path.dirname(os.path.abspath(__file__)), "model"))


class Port(NamedTuple):
    name: str
    shape: Shape
    dtype: DType


class StepTime(NamedTuple):
    name: str  # of the model's nodes that the step does
    op: str
    precision: str
    seconds: float


class _Creator:
    """Makes a model's handle, for the current number of threads."""

    def __init__(self) -> None:
        self._last: Any = None

    def __call__(self) -> Any:
        try:
            self._last = construct("model", "model_create", _FOLDER)
        except (OSError, ValueError):
            # A later tuning may have replaced the folder. The last handle still has the old files mapped.
            if self._last is None:
                raise
        return self._last


class Model:
    """One model does one run at a time, since it has one arena. Several models share their weights."""

    def __init__(self) -> None:
        self._open()

    def __getstate__(self) -> tuple[Any, dict[str, Any]]:
        """The steps and weights stay in the library, so a pickle only records which model it was."""
        derived = ("_info", "inputs", "outputs", "_allocators", "_handles")
        return self._identity(), {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        identity, attributes = state
        self._open()
        if identity != self._identity():
            folder = os.path.dirname(os.fsdecode(_FOLDER))
            raise ValueError(f"{folder} now holds another model than the one that was pickled")
        vars(self).update(attributes)

    def _identity(self) -> tuple[Any, ...]:
        ops = [text(self._info.steps[index].op) for index in range(self._info.step_count)]
        return lib.tuned_model_identity(), self.inputs, self.outputs, ops

    def _open(self) -> None:
        self._info = lib.tuned_model_describe()
        self.inputs = _ports(self._info.inputs, self._info.input_count)
        self.outputs = _ports(self._info.outputs, self._info.output_count)
        self._allocators = [allocator(port.shape, port.dtype) for port in self.outputs]
        # As any plans are, the model's are made again after set_num_threads.
        self._handles = Plans(_Creator())
        self._handles[()]

    def run(self, inputs: Mapping[str, Any]) -> list[Array]:
        """The outputs, in the model's order."""
        given, outputs = self._pointers(inputs), [allocate() for allocate in self._allocators]
        check(lib.tuned_model_run(self._handles[()], given, [ffi.from_buffer(array) for array in outputs]))
        return outputs

    def profile(self, inputs: Mapping[str, Any], *, runs: int = 5) -> list[StepTime]:
        """Each step's median time within a whole run, after one run to warm up."""
        if runs < 1:
            raise ValueError(f"runs is {runs}, expected at least 1")
        given = self._pointers(inputs)
        outputs = [ffi.from_buffer(allocate()) for allocate in self._allocators]
        seconds = np.zeros((1 + runs, self._info.step_count))
        for row in seconds:
            check(
                lib.tuned_model_profile(self._handles[()], given, outputs, ffi.from_buffer("double[]", row))
            )
        steps = (self._info.steps[index] for index in range(self._info.step_count))
        return [
            StepTime(text(step.name), text(step.op), text(step.precision), float(median))
            for step, median in zip(steps, np.median(seconds[1:], axis=0), strict=True)
        ]

    def _pointers(self, inputs: Mapping[str, Any]) -> list[Any]:
        names = [port.name for port in self.inputs]
        if not isinstance(inputs, Mapping):
            raise TypeError(f"inputs is a {type(inputs).__name__}, expected a dict with the keys {names}")
        if inputs.keys() != set(names):
            raise ValueError(f"inputs has the keys {list(inputs)}, expected {names}")
        pointers = []
        for port in self.inputs:
            array = as_input(port.name, inputs[port.name], port.dtype)
            require_shape(port.name, array, port.shape)
            pointers.append(
                ffi.from_buffer(array if array.flags.c_contiguous and array.flags.aligned else array.copy())
            )
        return pointers


def pack(thread_counts: Sequence[int]) -> None:
    check(lib.tuned_model_pack(_FOLDER, list(thread_counts), len(thread_counts)))


def _ports(ports: Any, count: int) -> tuple[Port, ...]:
    found = (ports[index] for index in range(count))
    return tuple(Port(text(x.name), read_shape(x.shape), DTYPES[x.dtype]) for x in found)
