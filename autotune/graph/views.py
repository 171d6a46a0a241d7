"""Where each tensor lies, and with its axes in which order.

A transpose only renames the axes, and elementwise work takes whatever order it finds. Data moves when a
step needs another order, which in a convolutional network is at its input alone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from autotune.core.dtypes import DTYPES
from autotune.core.fields import Shape, times
from autotune.graph.ir import Tensor
from autotune.graph.program import Buffer, Copy, Step

Order = tuple[int, ...]  # the axes, from the outermost in memory to the innermost

NHWC: Order = (0, 2, 3, 1)


def plain(rank: int) -> Order:
    return tuple(range(rank))


def stored_shape(shape: Shape, order: Order) -> Shape:
    """A shape of lower rank is widened first, as broadcasting does."""
    widened = (1,) * (len(order) - len(shape)) + shape
    return tuple(widened[axis] for axis in order)


def dense_strides(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def element_bytes(tensor: Tensor) -> int:
    """A tensor of another type is refused, and gets a place only so that the nodes after it can be listed."""
    return DTYPES.get(tensor.dtype, DTYPES["float32"]).bytes


@dataclass(frozen=True)
class View:
    buffer: Buffer
    order: Order


class Views:
    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps
        self._views: dict[Tensor, list[View]] = {}

    def define(self, tensor: Tensor, order: Order, buffer: Buffer | None = None) -> Buffer:
        buffer = buffer or Buffer(tensor.size * element_bytes(tensor))
        self._views.setdefault(tensor, []).append(View(buffer, order))
        return buffer

    def ensure(self, tensor: Tensor) -> None:
        """Gives a place to what no step could give, so that the nodes after it can still be listed."""
        if tensor not in self._views:
            self.define(tensor, plain(len(tensor.shape)))

    def of(self, tensor: Tensor) -> View:
        """As it was first stored."""
        if tensor not in self._views:
            self.stored(tensor, plain(len(tensor.shape)))
        return self._views[tensor][0]

    def leading_order(self, tensors: Sequence[Tensor], rank: int) -> Order:
        """That of the largest operand that is neither constant nor of lower rank."""
        candidates = [x for x in tensors if not x.is_constant and len(x.shape) == rank]
        return self.of(max(candidates, key=lambda x: x.size)).order if candidates else plain(rank)

    def stored(self, tensor: Tensor, order: Order) -> Buffer:
        """The tensor in that order, which may have more axes than it. A step is added if it must move."""
        added = len(order) - len(tensor.shape)
        order = tuple(axis - added for axis in order if axis >= added)

        def effective(axes: Order) -> list[int]:
            return [axis for axis in axes if tensor.shape[axis] != 1]

        for view in self._views.get(tensor, []):
            if effective(view.order) == effective(order):
                return view.buffer
        if tensor.is_constant:
            value = tensor.array.transpose(order)
            return self.define(tensor, order, Buffer(value.nbytes, "constant", value=value))
        source = self._views[tensor][0]
        strides = dict(
            zip(source.order, dense_strides(stored_shape(tensor.shape, source.order)), strict=True)
        )
        sizes = stored_shape(tensor.shape, order)
        copy = Copy(
            element_bytes(tensor), sizes, tuple(strides[axis] for axis in order), dense_strides(sizes)
        )
        buffer = self.define(tensor, order)
        self._steps.append(copy_step(tensor.name, "transpose", tensor, source.buffer, buffer, copy))
        return buffer


def copy_step(name: str, verb: str, tensor: Tensor, source: Buffer, target: Buffer, copy: Copy) -> Step:
    precision = "int8" if element_bytes(tensor) == 1 else tensor.dtype
    return Step(name, f"{verb} {times(copy.sizes)}", precision, [source], [target], _simplified(copy))


def _simplified(copy: Copy) -> Copy:
    """With as few and as long axes as can be, and at least one."""
    axes: list[tuple[int, int, int]] = []
    for size, source, target in zip(copy.sizes, copy.from_strides, copy.to_strides, strict=True):
        if axes and axes[-1][1:] == (size * source, size * target):
            size *= axes.pop()[0]
        if size != 1:
            axes.append((size, source, target))
    sizes, sources, targets = zip(*axes or [(1, 1, 1)], strict=True)
    return Copy(copy.element_bytes, sizes, sources, targets, copy.from_offset, copy.to_offset, copy.converts)
