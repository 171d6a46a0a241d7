"""A user's own op, standing in for a node. Its fields come from the node's attributes and shapes."""

import dataclasses
import math
import typing
from collections.abc import Iterator, Sequence
from typing import Any

from autotune.graph.ir import Tensor
from autotune.graph.onnx.readers.context import Context
from autotune.ops.custom import Custom, Definition
from autotune.ops.custom.operands import read_inputs
from autotune.util.errors import InputError
from autotune.workload.entry import problem_from_entry

_Shape = tuple[int, ...]
_PROBE = 1009  # and the numbers after it, which no op is likely to have of its own


def read_custom(definition: Definition, node: Context) -> Tensor:
    inputs = [x for x in node.inputs if x]
    shapes = [tuple(map(int, x.shape)) for x in inputs]
    given = {name: _plain(value) for name, value in node.attributes.items() if name in definition.annotations}
    problem = problem_from_entry(
        {"op": definition.op, **_sizes(definition, given, shapes), **given}, definition.folder
    )
    assert isinstance(problem, Custom)
    operands = problem.operands()
    found, expected = (", ".join(f"{x.dtype}{list(x.shape)}" for x in each) for each in (inputs, operands))
    if len(inputs) != len(operands) or any(
        x.dtype != operand.dtype or _folded(shape, len(operand.shape)) != operand.shape
        for x, shape, operand in zip(inputs, shapes, operands, strict=True)
    ):
        raise InputError(f"its inputs are {found}, but {definition.op} takes {expected}")
    output = problem.output()
    flat = [node.reshape(x, operand.shape) for x, operand in zip(inputs, operands, strict=True)]
    y = node.add("custom", flat, output.shape, dtype=output.dtype, problem=problem)
    if output.shape[:1] != operands[0].shape[:1] or len(shapes[0]) <= len(operands[0].shape):
        return y
    return node.reshape(y, (*shapes[0][: len(shapes[0]) - len(operands[0].shape) + 1], *output.shape[1:]))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_plain, value)]
    return (
        value.decode()
        if isinstance(value, bytes)
        else value.array.tolist()
        if isinstance(value, Tensor)
        else value
    )


def _folded(shape: _Shape, rank: int) -> _Shape:
    """An op that takes rows gets all the leading axes as its first."""
    extra = len(shape) - rank
    return (math.prod(shape[: extra + 1]), *shape[extra + 1 :]) if extra > 0 and rank else shape


def _sizes(definition: Definition, given: dict[str, Any], shapes: Sequence[_Shape]) -> dict[str, Any]:
    """Gives each open field numbers of its own, and sees where they turn up in the op's inputs."""
    probes: dict[str, Any] = {}
    numbers = iter(range(_PROBE, 2 * _PROBE))
    lists = [
        name for name, kind in definition.annotations.items() if typing.get_origin(kind) in (tuple, list)
    ]
    for field in definition.fields:
        is_open = field.name not in given and field.default is field.default_factory is dataclasses.MISSING
        if is_open and field.name in lists:
            rank = len(shapes[min(lists.index(field.name), len(shapes) - 1)])
            probes[field.name] = tuple(next(numbers) for _ in range(rank))
        elif is_open and definition.annotations[field.name] is int:
            probes[field.name] = next(numbers)
    with definition.calling("inputs"):
        op = definition.family(**given, **probes)
        operands = read_inputs(op.inputs(), op.reference)

    def pairs() -> Iterator[tuple[int, int]]:
        for operand, shape in zip(operands, shapes, strict=False):
            yield from zip(operand.shape, _folded(shape, len(operand.shape)), strict=False)

    found = dict(pairs())
    for name, probe in probes.items():
        if not found.keys() >= ({probe} if isinstance(probe, int) else set(probe)):
            raise InputError(
                f"neither an attribute nor a size of its inputs gives the field {name!r} of {definition.op}"
            )
    return {
        name: found[x] if isinstance(x, int) else [found[each] for each in x] for name, x in probes.items()
    }
