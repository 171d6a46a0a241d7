"""Runs a program one whole-array function at a time, as NumPy and eager PyTorch do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from autotune.bench.case import blank
from autotune.bench.peers.programs import COMPARISONS, Program, Step
from autotune.ops import Array


@dataclass(frozen=True)
class Eager:
    functions: Mapping[str, Callable[..., Any]]  # each takes its operands, and may be given `out=`
    wrap: Callable[[Array], Any]  # the library's view of an array
    takes_numbers: Sequence[str] = ()  # the functions that want plain numbers after their first operand

    def in_buffers(self, program: Program, out: Array) -> Callable[[], Any]:
        """A call that allocates nothing. `out` may be one of the program's inputs."""
        buffers = _assign_buffers(program, out)
        calls = []
        for step in program.steps:
            operands = [buffers[x] if isinstance(x, Step) else x for x in step.operands]
            arguments = [self._argument(step.op, index, x) for index, x in enumerate(operands)]
            calls.append(partial(self.functions[step.op], *arguments, out=self.wrap(buffers[step])))
        return in_sequence(*calls)

    def allocating(self, program: Program) -> tuple[Callable[..., Any], list[Any]]:
        """The program as a plain function, and the arguments to call it with."""
        places = {id(x): place for place, x in enumerate((*program.arrays, *program.steps))}
        # An int is the index of an earlier value. Constants are never ints.
        lines = [
            (
                self.functions[step.op],
                [
                    self._argument(step.op, index, x) if isinstance(x, float) else places[id(x)]
                    for index, x in enumerate(step.operands)
                ],
            )
            for step in program.steps
        ]

        def run(*inputs: Any) -> Any:
            values = list(inputs)
            for function, operands in lines:
                values.append(function(*[values[x] if isinstance(x, int) else x for x in operands]))
            return values[-1]

        return run, [self.wrap(array) for array in program.arrays]

    def _argument(self, op: str, index: int, value: Array | float) -> Any:
        if not isinstance(value, float):
            return self.wrap(value)
        return value if index and op in self.takes_numbers else self.wrap(np.array(value, np.float32))


def in_sequence(*calls: Callable[[], Any]) -> Callable[[], Any]:
    """One call that makes them all, and returns what the last does."""
    *earlier, last = calls

    def run() -> Any:
        for call in earlier:
            call()
        return last()

    return run if earlier else last


def _assign_buffers(program: Program, out: Array) -> dict[Step, Array]:
    """Reuses the buffer of each value after its last use, so that few arrays pass through the caches."""
    last_reader = {id(x): step for step in program.steps for x in step.operands}
    free = [] if id(out) in last_reader else [out]
    buffers = {program.steps[-1]: out}
    for step in program.steps[:-1]:
        dead = {id(x): x for x in step.operands if last_reader[id(x)] is step}.values()
        free += [buffers[x] if isinstance(x, Step) else out for x in dead if isinstance(x, Step) or x is out]
        wanted = step.shape, "bool" if step.op in COMPARISONS else "float32"
        fits = [i for i, x in enumerate(free) if (x.shape, x.dtype.name) == wanted]
        buffers[step] = free.pop(fits[-1]) if fits else blank(*wanted)
    return buffers
