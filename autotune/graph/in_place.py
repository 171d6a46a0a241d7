"""Drops the copies of a Concat or a Pad, by having each part's producer write straight into the result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from autotune.graph import sizes
from autotune.graph.memory import Buffer, View, merged
from autotune.graph.sizes import Size
from autotune.graph.steps import Block, Step

_MOST_USES = 192  # of a part; a long chain of Concats would take time in the square of its length

_Use = tuple[Step, Literal["input", "output"], int]


def write_in_place(blocks: Sequence[Block]) -> None:
    uses: defaultdict[Buffer, list[_Use]] = defaultdict(list)
    for step in (step for block in blocks for step in block.steps):
        for index, view in enumerate(step.inputs):
            uses[view.buffer].append((step, "input", index))
        for index, view in enumerate(step.outputs):
            uses[view.buffer].append((step, "output", index))
    for number, block in enumerate(blocks):
        dropped = set()
        for step in block.steps:
            if step.verb not in ("concat", "pad") or not _moves_a_whole_buffer(step, number):
                continue
            source, target = step.inputs[0], step.outputs[0]
            if len(uses[source.buffer]) > _MOST_USES:
                continue
            others = [use for use in uses[source.buffer] if use[0] is not step and use[0] not in dropped]
            moved = [_moved(_operands(use)[use[2]], target) for use in others]
            if all(view and use[0].accepts(use[1], view) for use, view in zip(others, moved, strict=True)):
                for use, view in zip(others, filter(None, moved), strict=True):
                    _operands(use)[use[2]] = view
                uses[target.buffer] += uses.pop(source.buffer)
                dropped.add(step)
        block.steps = [step for step in block.steps if step not in dropped]


def _operands(use: _Use) -> list[View]:
    return use[0].inputs if use[1] == "input" else use[0].outputs


def _moves_a_whole_buffer(step: Step, block: int) -> bool:
    source, target = step.inputs[0], step.outputs[0]
    is_near = source.buffer.place == "arena" and source.buffer.index == block
    return is_near and source.is_whole and source.buffer is not target.buffer


def _moved(view: View, target: View) -> View | None:
    """The view, once its buffer lies in the target: in one stretch, or in rows a fixed distance apart."""
    shape, strides = merged(target.shape, target.strides)
    if strides == (1,):
        return replace(view, buffer=target.buffer, offset=target.offset + view.offset)
    if len(shape) != 2 or strides[1] != 1:
        return None
    columns, row = shape[1], view.offset // shape[1]
    column = last = view.offset - row * columns
    spread: list[Size] = []
    for size, stride in zip(view.shape, view.strides, strict=True):
        rows = sizes.quotient(stride, columns)
        spread.append(stride if rows is None else rows * strides[0])
        if rows is None and size != 1:
            if sizes.low(stride) < 0:
                return None
            last += (size - 1) * stride
    if sizes.less(last, columns) != 1:
        return None
    return replace(
        view, buffer=target.buffer, strides=tuple(spread), offset=target.offset + row * strides[0] + column
    )
