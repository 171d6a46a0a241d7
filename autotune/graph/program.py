"""A model as the library runs it: steps in order, between buffers."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from autotune.core.fields import Shape
from autotune.graph.ir import Tensor
from autotune.ops import Array, Call, Problem
from autotune.util.errors import InputError

_NAMED_NODES = 3  # for each cause of a refusal


@dataclass(eq=False)
class Buffer:
    bytes: int
    place: Literal["arena", "input", "output", "constant"] = "arena"
    at: int = 0  # the offset in bytes in its parent or in the arena, or the index of the input or output
    value: Array | None = None
    parent: "Buffer | None" = None  # which it is a part of, and which has no parent itself
    row_stride: int = 0  # elements from one of its rows to the next in the parent, or 0 if it is dense there

    def root(self) -> "Buffer":
        return self.parent or self

    def offset_in_root(self) -> int:
        return self.at if self.parent else 0

    def strides(self, shape: Shape) -> Shape | None:
        """Of an operand of that shape in it. None if that is dense."""
        if not self.row_stride:
            return None
        return (*(math.prod(shape[axis:-1]) * self.row_stride for axis in range(1, len(shape))), 1)


@dataclass(frozen=True)
class Copy:
    """A box of elements, from one buffer to another. Offsets and strides count elements."""

    element_bytes: int
    sizes: tuple[int, ...]
    from_strides: tuple[int, ...]
    to_strides: tuple[int, ...]
    from_offset: int = 0
    to_offset: int = 0
    converts: bool = False  # from int32 to float32


@dataclass(frozen=True, eq=False)
class Step:
    """Either a copy, or a call that plans the problem with this model's weights and scales."""

    name: str  # of the model's nodes
    label: str
    precision: str  # of its arithmetic
    inputs: Sequence[Buffer]
    outputs: Sequence[Buffer]
    copy: Copy | None = None
    problem: Problem | None = None
    call: Call | None = None
    arrays: Mapping[str, Array] = field(default_factory=dict)  # the layer's, by the operand's name
    overwritable: Sequence[Buffer] = ()  # inputs that may be the first output too
    shapes: Sequence[Shape] = ()  # of a call's inputs, and then of its outputs

    def accepts_rows(self, buffer: Buffer, columns: int) -> bool:
        """Whether it can use that buffer if its rows, of so many columns, lie apart."""
        return self.problem is not None and all(
            self.problem.accepts_row_strides(side) and shape[-1:] == (columns,)
            for side, each, shape in self._operands()
            if each is buffer
        )

    def strides(self) -> dict[str, list[Shape | None]]:
        found: dict[str, list[Shape | None]] = {"input": [], "output": []}
        for side, buffer, shape in self._operands():
            found[side].append(buffer.strides(shape))
        return found

    def _operands(self) -> Iterator[tuple[Literal["input", "output"], Buffer, Shape]]:
        for index, (buffer, shape) in enumerate(zip((*self.inputs, *self.outputs), self.shapes, strict=True)):
            yield "input" if index < len(self.inputs) else "output", buffer, shape


@dataclass(frozen=True)
class Program:
    source: Path
    dims: Mapping[str, int]
    inputs: Sequence[Tensor]
    outputs: Sequence[tuple[str, Tensor]]
    steps: Sequence[Step]
    arena_bytes: int
    refusals: Sequence[tuple[str, str]]
    notes: Sequence[str]

    def counts(self) -> dict[Problem, int]:
        return dict(Counter(step.problem for step in self.steps if step.problem))

    def weight_bytes(self) -> int:
        return sum(array.nbytes for step in self.steps for array in step.arrays.values())

    def refusal_lines(self) -> list[str]:
        """One for each cause."""
        by_cause: dict[str, list[str]] = {}
        for name, cause in self.refusals:
            by_cause.setdefault(cause, []).append(name)
        return [
            f"{printable(cause)} ({', '.join(map(repr, names[:_NAMED_NODES]))}"
            + (f" and {len(names) - _NAMED_NODES} more)" if len(names) > _NAMED_NODES else ")")
            for cause, names in by_cause.items()
        ]

    def require_runnable(self) -> None:
        if self.refusals:
            count = f"{len(self.refusals)} of its nodes" if len(self.refusals) > 1 else "one of its nodes"
            lines = "".join(f"\n  {line}" for line in self.refusal_lines())
            raise InputError(
                f"{self.source}: {count} cannot run:{lines}\n`autotune extract` gives its tunable layers."
            )


def printable(text: str) -> str:
    """Keeps a model's own text from steering the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
