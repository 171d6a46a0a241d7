"""Gives every intermediate buffer its place in one block of memory."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from autotune.graph.program import Buffer, Step

_ALIGNMENT = 64
_FITTED_SLOTS = 600  # fitting takes time in the square of their number


@dataclass(eq=False)
class _Slot:
    """Buffers that follow one another in place."""

    buffers: list[Buffer]
    first: int  # the steps between which it is alive
    last: int
    bytes: int
    start: int = 0


def plan_arena(steps: Sequence[Step]) -> int:
    """Gives the arena's size."""
    slots = sorted(_slots(steps), key=lambda slot: -slot.bytes)
    size = _stack(slots[_FITTED_SLOTS:], _fit(slots[:_FITTED_SLOTS]))
    for slot in slots:
        for buffer in slot.buffers:
            buffer.at = slot.start
    return size


def _fit(slots: Sequence[_Slot]) -> int:
    """Places each in turn, as low as it fits."""
    for index, slot in enumerate(slots):
        rivals = [other for other in slots[:index] if other.first <= slot.last and slot.first <= other.last]
        for other in sorted(rivals, key=lambda other: other.start):
            if slot.start + slot.bytes > other.start:
                slot.start = max(slot.start, other.start + other.bytes)
    return max((slot.start + slot.bytes for slot in slots), default=0)


def _stack(slots: Sequence[_Slot], end: int) -> int:
    """Places them from `end` on. Where it can, each reuses the place of a dead one of about its size."""
    taken: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # heaps of (last step, start), by size
    for slot in sorted(slots, key=lambda slot: slot.first):
        size = 1 << (slot.bytes - 1).bit_length() if slot.bytes else 0
        if taken[size] and taken[size][0][0] < slot.first:
            slot.start = heapq.heappop(taken[size])[1]
        else:
            slot.start, end = end, end + size
        heapq.heappush(taken[size], (slot.last, slot.start))
    return end


def _slots(steps: Sequence[Step]) -> list[_Slot]:
    """A buffer is alive for as long as any of its parts is."""
    last_use = {x.root(): index for index, step in enumerate(steps) for x in (*step.inputs, *step.outputs)}
    slots: dict[Buffer, _Slot] = {}
    for index, step in enumerate(steps):
        for output in step.outputs:
            if (root := output.root()).place != "arena" or root in slots:
                continue
            wholes = {x.root() for x in step.inputs if x.parent}  # of which the step reads a part
            candidates = step.overwritable if root is step.outputs[0] else ()
            ending = (slots[x] for x in candidates if x in slots and last_use[x] == index and x not in wholes)
            size = -(-root.bytes // _ALIGNMENT) * _ALIGNMENT
            slot = slots[root] = next(ending, None) or _Slot([], index, index, size)
            slot.buffers.append(root)
            slot.last = last_use[root]
    return list(dict.fromkeys(slots.values()))
