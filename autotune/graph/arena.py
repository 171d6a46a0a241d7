"""Gives every intermediate buffer its place in one block of memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from autotune.graph.program import Buffer, Step

_ALIGNMENT = 64


@dataclass(eq=False)
class _Slot:
    """Buffers that follow one another in place."""

    buffers: list[Buffer]
    first: int  # the steps between which it is alive
    last: int

    @property
    def start(self) -> int:
        return self.buffers[0].at

    @property
    def bytes(self) -> int:
        return -(-self.buffers[0].bytes // _ALIGNMENT) * _ALIGNMENT


def plan_arena(steps: Sequence[Step]) -> int:
    """Gives the arena's size. The largest slots go first, each as low as it fits."""
    placed: list[_Slot] = []
    for slot in sorted(_slots(steps), key=lambda slot: -slot.bytes):
        offset = 0
        rivals = [other for other in placed if other.first <= slot.last and slot.first <= other.last]
        for other in sorted(rivals, key=lambda other: other.start):
            if offset + slot.bytes > other.start:
                offset = max(offset, other.start + other.bytes)
        for buffer in slot.buffers:
            buffer.at = offset
        placed.append(slot)
    return max((slot.start + slot.bytes for slot in placed), default=0)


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
            slot = slots[root] = next(ending, None) or _Slot([], index, index)
            slot.buffers.append(root)
            slot.last = last_use[root]
    return list(dict.fromkeys(slots.values()))
