"""A model as the library runs it: steps between views, in blocks that branches and loops jump between."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from autotune.core.fields import times, words
from autotune.core.schema import Strides
from autotune.graph.ir import Node, Requirement
from autotune.graph.memory import Buffer, View
from autotune.graph.scalars import Row
from autotune.graph.sizes import Expr, Size, Values
from autotune.ops import Array, Call, Problem
from autotune.workload.entry import problem_from_entry

STRIDED_LOOPS = ("copy", "map")  # all their operands have one shape, and any strides


@dataclass(eq=False)
class Step:
    """Either a plain loop, or a call that plans a problem with this model's weights and scales."""

    name: str  # of the model's nodes
    inputs: list[View]
    outputs: list[View]

    loop: str = ""  # NAME_loop in templates/runtime/model/loops.h
    verb: str = ""  # what the loop is for
    arguments: Sequence[Size] = ()
    row: Row | None = None

    node: Node | None = None  # of a call
    problem: Problem | None = None  # with some number for each size that is not fixed
    entry: Mapping[str, Any] | None = None  # the problem with its real sizes, if any is not fixed
    call: Call | None = None
    arrays: Mapping[str, Array] = field(default_factory=dict)  # the layer's, by the operand's name
    overwritable: Sequence[int] = ()  # inputs that may be the first output too
    relabel: Callable[[str], str] = str

    @property
    def precision(self) -> str:
        """Of its arithmetic."""
        if self.problem:
            return self.problem.arithmetic
        dtype = (self.outputs or self.inputs)[0].dtype
        return "int8" if dtype == "uint8" else dtype

    def problem_at(self, values: Values) -> Problem | None:
        """None if there is nothing to tune: for a loop, or if an operand is empty."""
        if self.entry is None:
            return self.problem
        is_empty = any(values(view.size) < 1 for view in (*self.inputs, *self.outputs))
        return None if is_empty else problem_from_entry(values(self.entry))

    def label(self, problems: Sequence[Problem], values: Values) -> str:
        """At the first of the sizes that it is tuned for."""
        if problems:
            return self.relabel(problems[0].label())
        shape = values((self.outputs or self.inputs)[0].shape)
        return words(
            self.problem.op if self.problem else self.verb, times([n for n in shape if n != 1] or [1])
        )

    def accepts(self, side: Literal["input", "output"], view: View) -> bool:
        return self.loop in STRIDED_LOOPS or view.suits(accepted_strides(self.problem, side))


def accepted_strides(problem: Problem | None, side: Literal["input", "output"]) -> Strides:
    if not problem or not problem.accepts_row_strides(side):
        return "dense"
    return problem.schema.input_strides if side == "input" else problem.schema.output_strides


@dataclass(eq=False)
class Block:
    """Steps that always run together, and whose sizes are all known when the first of them starts."""

    name: str = ""  # of the node that began it
    is_certain: bool = True  # it is in no branch and no loop
    is_repeated: bool = False
    requirements: list[Requirement] = field(default_factory=list)
    reservations: list[tuple[Buffer, Size]] = field(default_factory=list)  # of variables, in bytes
    arena_bytes: Size = 0
    steps: list[Step] = field(default_factory=list)

    # After the steps.
    assignments: list[tuple[Expr, Size]] = field(default_factory=list)
    condition: Size = 1  # on which the next block follows
    otherwise: "Block | None" = None
