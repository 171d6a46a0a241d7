"""Gives every intermediate buffer its place in its block's arena.

Buffers are fitted at one size, which settles which lies above which. The offsets then follow at any size.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from autotune.graph.chains import Chain
from autotune.graph.memory import Buffer
from autotune.graph.sizes import Size, Values, divide_up, maximum
from autotune.graph.steps import Block, Step

_ALIGNMENT = 64
_FITTED_SLOTS = 600  # fitting takes time in the square of their number


@dataclass(eq=False)
class _Slot:
    """Buffers that follow one another in place."""

    first: int  # the steps between which it is alive
    last: int
    bytes: Size
    sample_bytes: int  # at the size that it is fitted at
    sample_start: int = 0
    start: Size = 0
    buffers: list[Buffer] = field(default_factory=list)

    def meets(self, other: "_Slot") -> bool:
        return other.first <= self.last and self.first <= other.last


def plan_arenas(blocks: Sequence[Block], chains: Sequence[Chain], values: Values) -> None:
    steps = [step for block in blocks for step in block.steps]
    by_block: defaultdict[int, list[_Slot]] = defaultdict(list)
    for slot in _slots(steps, chains, values):
        by_block[slot.buffers[0].index].append(slot)
    for index, slots in by_block.items():
        slots.sort(key=lambda slot: -slot.sample_bytes)
        blocks[index].arena_bytes = _stack(slots[_FITTED_SLOTS:], _fit(slots[:_FITTED_SLOTS]))
        for slot in slots:
            for buffer in slot.buffers:
                buffer.at = slot.start


def _fit(slots: Sequence[_Slot]) -> Size:
    """Places each in turn, as low as it fits. Gives the size of them all."""
    for index, slot in enumerate(slots):
        for other in sorted(filter(slot.meets, slots[:index]), key=lambda other: other.sample_start):
            if slot.sample_start + slot.sample_bytes > other.sample_start:
                slot.sample_start = max(slot.sample_start, other.sample_start + other.sample_bytes)
    ordered = sorted(slots, key=lambda slot: slot.sample_start)
    for index, slot in enumerate(ordered):
        slot.start = _top([*filter(slot.meets, ordered[:index])])
    return _top(ordered)


def _top(slots: Sequence[_Slot]) -> Size:
    """Where the highest of them ends. One that meets a higher one cannot be that."""
    highest: list[_Slot] = []
    for slot in reversed(slots):
        if not any(map(slot.meets, highest)):
            highest.append(slot)
    return reduce(maximum, dict.fromkeys(slot.start + slot.bytes for slot in highest) or [0])


def _stack(slots: Sequence[_Slot], end: Size) -> Size:
    """Places them from `end` on. Where it can, each reuses the place of a dead one of about its size."""
    taken: defaultdict[Size, list[tuple[int, int, Size]]] = defaultdict(list)  # heaps by the last step
    for number, slot in enumerate(sorted(slots, key=lambda slot: slot.first)):
        size = (
            1 << (slot.bytes - 1).bit_length() if isinstance(slot.bytes, int) and slot.bytes else slot.bytes
        )
        if taken[size] and taken[size][0][0] < slot.first:
            slot.start = heapq.heappop(taken[size])[2]
        else:
            slot.start, end = end, end + size
        heapq.heappush(taken[size], (slot.last, number, slot.start))
    return end


def _slots(steps: Sequence[Step], chains: Sequence[Chain], values: Values) -> list[_Slot]:
    # The steps of a chain run at the same time.
    ends = {index: chain.indices[-1] for chain in chains for index in chain.indices}
    last_use = {
        x.buffer: ends.get(index, index)
        for index, step in enumerate(steps)
        for x in (*step.inputs, *step.outputs)
    }
    slots: dict[Buffer, _Slot] = {}
    for index, step in enumerate(steps):
        for output in step.outputs:
            if (buffer := output.buffer).place != "arena" or buffer in slots:
                continue
            may_overwrite = output is step.outputs[0] and output.is_whole and index not in ends
            candidates = _overwritable(step) if may_overwrite else []
            ending = (
                slots[x]
                for x in candidates
                if x in slots and last_use[x] == index and x.index == buffer.index
            )
            size = divide_up(buffer.bytes, _ALIGNMENT) * _ALIGNMENT
            slot = slots[buffer] = next(ending, None) or _Slot(index, index, size, max(values(size), 1))
            slot.buffers.append(buffer)
            slot.last = last_use[buffer]
    return list(dict.fromkeys(slots.values()))


def _overwritable(step: Step) -> list[Buffer]:
    """It must read such a buffer in just the way that it writes its output."""
    output, candidates = step.outputs[0], [step.inputs[index] for index in step.overwritable]
    return [
        view.buffer
        for view in candidates
        if view.is_whole
        and (view.size, view.element_bytes) == (output.size, output.element_bytes)
        and all(
            index in step.overwritable and other == view
            for index, other in enumerate(step.inputs)
            if other.buffer is view.buffer
        )
    ]
