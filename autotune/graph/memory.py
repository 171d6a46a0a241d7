"""Buffers, and views of them: a shape, strides and an offset."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from autotune.core.dtypes import DTYPES
from autotune.core.schema import Strides
from autotune.graph import sizes
from autotune.graph.ir import Tensor
from autotune.graph.sizes import Size, Sizes, product
from autotune.ops import Array

Order = tuple[int, ...]  # the axes, from the outermost in memory to the innermost


@dataclass(eq=False)
class Buffer:
    """A variable has memory of its own, which keeps its content when it grows."""

    bytes: Size
    place: Literal["arena", "variable", "input", "output", "constant"] = "arena"
    index: int = 0  # of the block whose arena it is in, or of the variable, the input or the output
    at: Size = 0  # in its arena
    value: Array | None = None


@dataclass(frozen=True)
class View:
    """The strides and the offset count elements."""

    buffer: Buffer
    dtype: str
    shape: Sizes
    strides: Sizes
    offset: Size = 0
    # Of a step's output that is a whole tensor, with the order of its axes. The check of a library reads it.
    holds: tuple[Tensor, Order] | None = field(default=None, compare=False)

    @classmethod
    def dense(cls, buffer: Buffer, dtype: str, shape: Sequence[Size]) -> "View":
        return cls(buffer, dtype, tuple(shape), dense_strides(shape))

    @property
    def element_bytes(self) -> int:
        return element_bytes(self.dtype)

    @property
    def size(self) -> Size:
        return product(self.shape)

    @property
    def is_dense(self) -> bool:
        parts = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in parts)

    @property
    def is_whole(self) -> bool:
        return self.is_dense and self.offset == 0 and self.size * self.element_bytes == self.buffer.bytes

    def suits(self, accepted: Strides) -> bool:
        """As classify_strides in templates/runtime/core/plan.c, but for all sizes at once."""
        if self.is_dense or accepted == "dense":
            return self.is_dense
        outer = [(n, stride) for n, stride in zip(self.shape[:-1], self.strides, strict=False) if n != 1]
        if (self.shape[-1] != 1 and self.strides[-1] != 1) or any(
            sizes.low(stride) < 0 for _, stride in outer
        ):
            return False
        rows = merged([n for n, _ in outer], [stride for _, stride in outer])
        return accepted == "any" or (len(rows[0]) == 1 and sizes.low(rows[1][0] - self.shape[-1]) >= 0)

    def permuted(self, axes: Sequence[int]) -> "View":
        """Axes that are left out must have size 1."""
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides, holds=None)

    def sliced(self, axis: int, start: Size, count: Size, step: Size = 1) -> "View":
        shape, strides = list(self.shape), list(self.strides)
        offset = self.offset + start * strides[axis]
        shape[axis], strides[axis] = count, strides[axis] * step
        return View(self.buffer, self.dtype, tuple(shape), tuple(strides), offset)

    def broadcast(self, shape: Sizes) -> "View":
        added = len(shape) - len(self.shape)
        parts = zip(shape[added:], self.shape, self.strides, strict=True)
        strides = (
            stride if own == size else stride * (1 - sizes.equal(own, 1)) for size, own, stride in parts
        )
        return View(self.buffer, self.dtype, shape, (*[0] * added, *strides), self.offset)


def element_bytes(dtype: str) -> int:
    """A tensor of another type is refused, and gets a place only so that the nodes after it can be listed."""
    return DTYPES.get(dtype, DTYPES["float32"]).bytes


def plain(rank: int) -> Order:
    return tuple(range(rank))


def dense_strides(shape: Sequence[Size]) -> Sizes:
    strides: list[Size] = [1]
    for size in shape[:0:-1]:
        strides.append(strides[-1] * size)
    return tuple(strides[: len(shape)][::-1])


def merged(shape: Sequence[Size], *strides: Sequence[Size]) -> list[Sizes]:
    """The shape and then each list of strides, with as few and as long axes as can be, and at least one."""
    axes: list[Sizes] = []
    for size, *own in zip(shape, *strides, strict=True):
        if size == 1:
            continue
        if axes and axes[-1][1:] == tuple(size * stride for stride in own):
            size *= axes.pop()[0]
        axes.append((size, *own))
    return list(zip(*axes or [(1,) * (1 + len(strides))], strict=True))
