"""Runs each range of a kernel alone, which shows for certain what threads would show only by chance."""

from collections.abc import Callable, Sequence

import numpy as np

from autotune.core.problem import Array


class OverlapError(Exception):
    """Two ranges write the same element."""


def assemble(run: Callable[[range], None], ranges: Sequence[range], output: Array, expected: Array) -> Array:
    """What the ranges write between them, when none sees another's results. `run` writes into `output`.

    A range's part may have any shape, such as a band of columns. It is whatever the range changes.
    """
    bits = output.reshape(-1).view(f"u{output.itemsize}")
    # Any fixed filler could be the right answer, and writing that would go unnoticed.
    with np.errstate(all="ignore"):
        filler = ~expected.astype(output.dtype).reshape(-1).view(bits.dtype)
    bits[:] = filler
    assembled, writers = filler.copy(), np.full(bits.size, -1, np.int32)
    for number, part in enumerate(ranges):
        run(part)
        written = np.flatnonzero(bits != filler)
        if (shared := written[writers[written] >= 0]).size:
            other, place = ranges[writers[shared[0]]], np.unravel_index(shared[0], output.shape)
            raise OverlapError(
                f"the ranges [{other.start}, {other.stop}) and [{part.start}, {part.stop}) both write the "
                f"output at {[*map(int, place)]}; write only what belongs to the items from begin to end"
            )
        writers[written], assembled[written], bits[written] = number, bits[written], filler[written]
    return np.asarray(assembled.view(output.dtype).reshape(output.shape))
