"""Adds branches and loops to a graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from autotune.graph import sizes
from autotune.graph.builder import Builder
from autotune.graph.ir import Graph, Node, Tensor
from autotune.graph.limits import MAX_ITERATIONS
from autotune.graph.sizes import Expr, Size
from autotune.util.errors import InputError

_Builder = TypeVar("_Builder", bound=Builder)


@dataclass(frozen=True)
class Variable:
    """A late symbol that control flow sets. Of a branch, `first` is for one body and `second` for the other.

    Of a loop, `first` is its value before the loop and `second` that after each iteration.
    """

    symbol: Expr
    first: Size
    second: Size


@dataclass(frozen=True)
class Iteration:
    """What a loop's body gives."""

    carried: Sequence[Tensor]
    stacked: Sequence[Tensor] = field(default_factory=list)
    goes_on: Size = 1


def branch(
    builder: _Builder, condition: Size, build: Callable[[_Builder, bool], Sequence[Tensor]]
) -> list[Tensor]:
    bodies = [builder.graph.new_body() for _ in range(2)]
    for body, is_taken in zip(bodies, (True, False), strict=True):
        body.outputs = [("", y) for y in build(replace(builder, graph=body), is_taken)]
    variables, outputs = [], []
    for (_, one), (_, other) in zip(bodies[0].outputs, bodies[1].outputs, strict=True):
        _require_alike(one, other, "its branches give")
        shape: list[Size] = []
        for a, b in zip(one.shape, other.shape, strict=True):
            if a == b or not sizes.is_late(a, b):
                shape.append(sizes.select(condition, a, b))
                continue
            bounds = [bound for size in (a, b) if (bound := sizes.upper_bound(size)) is not None]
            symbol = sizes.late_symbol(builder.name, bound=sizes.maximum(*bounds) if bounds[1:] else None)
            variables.append(Variable(symbol, a, b))
            shape.append(symbol)
        outputs.append(Tensor(builder.name, tuple(shape), one.dtype, narrow=one.narrow))
    return _add(builder, "if", [], outputs, bodies, condition=condition, variables=variables)


def loop(
    builder: _Builder,
    trips: "Size | None",
    initial: Sequence[Tensor],
    build: Callable[[_Builder, Expr, Sequence[Tensor]], Iteration],
    starts: Size = 1,
) -> list[Tensor]:
    """Gives the last carried tensors, and then the stacked ones. `build` gets the number of the iteration."""
    trips = MAX_ITERATIONS + 1 if trips is None else sizes.maximum(trips, 0)
    is_bounded = isinstance(trips, Expr) or trips <= MAX_ITERATIONS
    index = sizes.late_symbol(builder.name, bound=sizes.upper_bound(trips) if is_bounded else None)
    body, result, changing = _settled_body(
        builder, initial, lambda inner, carried: build(inner, index, carried)
    )
    variables = [Variable(index, 0, index + 1)]
    variables += [
        Variable(size, initial[i].shape[axis], result.carried[i].shape[axis])
        for (i, axis), size in changing.items()
    ]
    condition, count = sizes.less(index, trips), trips
    if (starts, result.goes_on) != (1, 1):
        variables.append(Variable(sizes.late_symbol(builder.name, 0, 1), starts, result.goes_on))
        condition, count = condition * variables[-1].symbol, index
    outputs = [replace(x) for x in body.inputs]
    for y in result.stacked:
        shape = list(y.shape)
        for axis, size in enumerate(y.shape):
            if sizes.is_late(size):  # so it might differ between iterations
                shape[axis] = symbol = sizes.late_symbol(builder.name, bound=sizes.upper_bound(size))
                variables.append(Variable(symbol, 0, size))
                is_steady = sizes.any_of(sizes.equal(index, 0), sizes.equal(symbol, size))
                Builder(body, builder.name).require(is_steady, "it stacks sizes of {} and {}", symbol, size)
        outputs.append(Tensor(builder.name, (count, *shape), y.dtype, narrow=y.narrow))
    body.outputs = [("", y) for y in (*result.carried, *result.stacked)]
    return _add(builder, "loop", initial, outputs, [body], condition=condition, variables=variables)


def _settled_body(
    builder: _Builder, initial: Sequence[Tensor], build: Callable[[_Builder, Sequence[Tensor]], Iteration]
) -> tuple[Graph, Iteration, dict[tuple[int, int], Expr]]:
    """Builds the body again until each axis that it changes has a late size."""
    changing: dict[tuple[int, int], Expr] = {}
    refusals = len(builder.graph.refusals)
    while True:
        del builder.graph.refusals[refusals:]
        body = builder.graph.new_body()
        for i, x in enumerate(initial):
            shape = tuple(changing.get((i, axis), size) for axis, size in enumerate(x.shape))
            body.inputs.append(Tensor(x.name, shape, x.dtype, narrow=x.narrow))
        result, known = build(replace(builder, graph=body), body.inputs), len(changing)
        for i, (x, y) in enumerate(zip(body.inputs, result.carried, strict=True)):
            _require_alike(x, y, "its body takes and gives")
            for axis in range(len(x.shape)):
                if x.shape[axis] != y.shape[axis]:
                    changing.setdefault((i, axis), sizes.late_symbol(builder.name))
        if len(changing) == known:
            return body, result, changing


def _require_alike(a: Tensor, b: Tensor, subject: str) -> None:
    if "sequence" in (a.dtype, b.dtype):
        raise InputError(f"{subject} a sequence, which is not supported")
    if (a.dtype, len(a.shape)) != (b.dtype, len(b.shape)):
        raise InputError(f"{subject} {a.dtype} of rank {len(a.shape)} and {b.dtype} of rank {len(b.shape)}")


def _add(
    builder: Builder,
    op: str,
    inputs: Sequence[Tensor],
    outputs: list[Tensor],
    bodies: list[Graph],
    **options: object,
) -> list[Tensor]:
    if outputs:
        for body in bodies:
            body.prune()
        read = [*inputs, *(x for body in bodies for x in body.outer_tensors())]
        node = Node(op, read, outputs[0], [builder.name], options, more_outputs=outputs[1:], bodies=bodies)
        builder.graph.nodes.append(node)
    return outputs
