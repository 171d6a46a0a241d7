"""Drops the copies of a Concat, by having each part's producer write straight into the result."""

from collections import defaultdict
from collections.abc import Sequence

from autotune.graph.program import Buffer, Copy, Step
from autotune.graph.views import dense_strides


def write_in_place(steps: Sequence[Step]) -> list[Step]:
    """Returns the steps that are still needed."""
    users: defaultdict[Buffer, list[Step]] = defaultdict(list)
    for step in steps:
        for buffer in (*step.inputs, *step.outputs):
            users[buffer].append(step)
    parts: defaultdict[Buffer, list[Buffer]] = defaultdict(list)
    dropped: set[Step] = set()
    for step in steps:
        if not (copy := step.copy) or not _moves_a_whole_buffer(copy, source := step.inputs[0]):
            continue
        if copy.to_strides != (1,):
            # The part's rows would lie apart, so all who touch it must be able to step over the gaps.
            columns, others = copy.sizes[1], (x for x in users[source] if x is not step and x not in dropped)
            if not all(other.accepts_rows(source, columns) for other in others):
                continue
            if any(part.row_stride != columns for part in parts[source]):
                continue
            source.row_stride = copy.to_strides[0]
        source.parent, source.at = step.outputs[0], copy.to_offset * copy.element_bytes
        parts[step.outputs[0]].append(source)
        dropped.add(step)
    # A result may have become a part in its turn, so all parts move up to the outermost result.
    for part in (step.inputs[0] for step in reversed(steps) if step in dropped):
        if part.parent and (whole := part.parent).parent:
            part.parent, part.at = whole.parent, whole.at + part.at
            part.row_stride = whole.row_stride or part.row_stride
    return [step for step in steps if step not in dropped]


def _moves_a_whole_buffer(copy: Copy, source: Buffer) -> bool:
    """Into one stretch of memory, or into rows that are a fixed distance apart."""
    return (
        source.place == "arena"
        and not source.parent
        and not copy.converts
        and len(copy.sizes) <= 2
        and copy.from_strides == dense_strides(copy.sizes)
        and copy.sizes[0] * copy.from_strides[0] * copy.element_bytes == source.bytes
        and copy.to_strides[-1] == 1
    )
