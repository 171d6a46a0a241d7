"""A model's instances in C, and one run of an instance on arrays."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, Shape, allocator, as_output
from ._native import check, construct, ffi, lib, read_shape


class Instance:
    def __init__(self, model: Any, ports: Sequence[Any]) -> None:
        self.handle, self.ports = construct("instance", "instance_create", model), ports
        self.varying = [index for index in range(len(ports)) if lib.tuned_model_output_varies(index)]
        self.allocators: list[Callable[[], Any]] = []  # of the outputs
        self._shapes: list[Shape] | None = None
        self._record = ffi.new("tuned_shape *")

    def reshape(self, shapes: list[Shape]) -> None:
        if shapes == self._shapes:
            return
        self._shapes = None
        check(lib.tuned_instance_reshape(self.handle, [(len(shape), shape) for shape in shapes] or ffi.NULL))
        self.allocators = [
            type(None) if index in self.varying else allocator(self.output_shape(index), port.dtype)
            for index, port in enumerate(self.ports)
        ]
        self._shapes = shapes

    def output_shape(self, index: int) -> Shape:
        check(lib.tuned_instance_output_shape(self.handle, index, self._record))
        return read_shape(self._record)

    def varying_output(self, index: int) -> Array:
        shape, dtype = self.output_shape(index), self.ports[index].dtype
        memory = ffi.buffer(lib.tuned_instance_output(self.handle, index), math.prod(shape) * dtype.itemsize)
        return np.frombuffer(memory, dtype).reshape(shape).copy()

    def require_steady_sizes(self, indices: Iterable[int], subject: str) -> None:
        for index in indices:
            if index in self.varying:
                raise ValueError(
                    f"the size of {self.ports[index].name} depends on data, so {subject} cannot take it"
                )


class Run:
    __slots__ = ("_arrays", "_given", "copies", "inputs", "instance", "outputs")

    def __init__(self, instance: Instance, inputs: list[Array], out: Sequence[Any] | None) -> None:
        instance.reshape([array.shape for array in inputs])
        self.instance = instance
        self.inputs = [ffi.from_buffer(array if _is_usable(array) else array.copy()) for array in inputs]
        self.copies: list[
            tuple[Array, Array]
        ] = []  # a caller's array that C cannot write, and the one that it does
        if out is None:
            self._arrays = self._given = [allocate() for allocate in instance.allocators]
        else:
            self._use(out, inputs)
        self.outputs = [ffi.NULL if array is None else ffi.from_buffer(array) for array in self._arrays]

    def _use(self, out: Sequence[Any], inputs: list[Array]) -> None:
        instance = self.instance
        if not isinstance(out, list | tuple):
            raise TypeError(f"out is a {type(out).__name__}, expected a list with an array for each output")
        if len(out) != len(instance.ports):
            raise ValueError(f"out has {len(out)} arrays, expected {len(instance.ports)}")
        instance.require_steady_sizes((index for index, given in enumerate(out) if given is not None), "out")
        self._arrays = []
        for index, given in enumerate(out):
            target = (
                None
                if given is None
                else as_output(
                    given, instance.output_shape(index), instance.ports[index].dtype, f"out[{index}]"
                )
            )
            is_usable = (
                target is not None
                and _is_usable(target)
                and not any(np.may_share_memory(target, x) for x in inputs)
            )
            self._arrays.append(target if is_usable else instance.allocators[index]())
            if target is not None and not is_usable:
                self.copies.append((target, self._arrays[-1]))
        self._given = [
            array if given is None else given for given, array in zip(out, self._arrays, strict=True)
        ]

    def __call__(self) -> list[Array]:
        check(lib.tuned_instance_run(self.instance.handle, self.inputs, self.outputs))
        return self.results()

    def results(self) -> list[Array]:
        for target, array in self.copies:
            target[...] = array
        results = self._given.copy()
        for index in self.instance.varying:
            results[index] = self.instance.varying_output(index)
        return results


def _is_usable(array: Array) -> bool:
    flags = array.flags
    return flags.c_contiguous and flags.aligned
