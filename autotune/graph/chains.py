"""Finds the chains of steps that can run depth-first, in bands of rows that stay in cache."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autotune.graph.memory import Buffer
from autotune.graph.sizes import Values
from autotune.graph.steps import Block, Step
from autotune.ops import FUNCTIONS

# Each step is a letter: a Pointwise, Depthwise or other Convolution, a pOol, the Means of lines, a Linear
# layer, or Elementwise work. No pattern is longer than MAX_CHAIN_STEPS in templates/runtime/model/chain.h.
_PATTERNS = re.compile("[CP]D[PM]?|D[PM]|[CP]O|E?LL|EL|EP(?![DO])")

_ELEMENTWISE = (*FUNCTIONS, "elementwise", "lookup", "quantize")


class Band(NamedTuple):
    """As struct band_choice in templates/runtime/model/steps.h."""

    threads: int
    elements: int
    rows: int


@dataclass(frozen=True)
class Chain:
    first: int  # among the program's steps
    steps: tuple[Step, ...]
    whole_outputs: int  # a bit for each step whose output others read too
    bands: Sequence[Band] = ()

    @property
    def name(self) -> str:
        """It stays the same when the model's other steps change."""
        return " | ".join(step.name for step in self.steps)

    @property
    def indices(self) -> range:
        return range(self.first, self.first + len(self.steps))

    def elements(self, values: Values) -> int:
        """The size by which a run finds its band."""
        return int(values(self.steps[0].outputs[0].size))

    def rows_at(self, values: Values) -> dict[int, int]:
        """By the thread counts on which it runs in bands."""
        return {x.threads: x.rows for x in self.bands if x.rows and x.elements == self.elements(values)}

    @property
    def heights(self) -> tuple[int, ...]:
        """The bands to try. A matrix's rows are much shorter than an image's lines."""
        return (12, 24, 48, 96, 192) if _role(self.steps[-1]) == "L" else (1, 2, 4, 8, 16)


def find_chains(blocks: Sequence[Block]) -> Iterator[Chain]:
    steps = [step for block in blocks for step in block.steps]
    readers = Counter(view.buffer for step in steps for view in step.inputs)
    writers = Counter(view.buffer for step in steps for view in step.outputs)
    starts = {block.steps[0] for block in blocks if block.steps}

    def is_private(buffer: Buffer) -> bool:
        return buffer.place == "arena" and readers[buffer] == 1

    def follows(step: Step, before: Step) -> bool:
        if step in starts or not (_role(step).strip() and _role(before).strip()):
            return False
        x, y = step.inputs[0], before.outputs[0]
        is_passed = x.buffer is y.buffer and x.is_whole and y.is_whole and writers[y.buffer] == 1
        # Windows overlap, so two threads would write the same rows of a whole output.
        return is_passed and (is_private(y.buffer) or _is_mean_of_lines(step, before))

    cuts = [index for index, step in enumerate(steps) if not index or not follows(step, steps[index - 1])]
    for start, end in itertools.pairwise([*cuts, len(steps)]):
        for match in _PATTERNS.finditer("".join(map(_role, steps[start:end]))):
            members = tuple(steps[start + match.start() : start + match.end()])
            whole = [step is members[-1] or not is_private(step.outputs[0].buffer) for step in members]
            yield Chain(start + match.start(), members, sum(bit << place for place, bit in enumerate(whole)))


def _is_mean_of_lines(step: Step, before: Step) -> bool:
    """After a transpose, its rows would not be the same lines."""
    return bool(
        _role(step) == "M" and step.node and before.node and step.node.inputs[0] is before.node.output
    )


def _role(step: Step) -> str:
    node = step.node
    # The scale of a dynamically quantized input depends on all its rows.
    if not node or node.options.get("precision") == "dynamic_uint8":
        return " "
    if node.op == "conv2d":
        if node.options["groups"] > 1:
            return "D" if node.options["groups"] == node.inputs[0].shape[1] else "C"
        return "P" if tuple(node.options["kernel"]) == (1, 1) else "C"
    if node.op == "mean":
        return "M" if len(node.output.shape) == 4 and node.options["axes"] == [3] else " "
    return (
        "E"
        if node.op in _ELEMENTWISE
        else {"linear": "L", "max_pool2d": "O", "avg_pool2d": "O"}.get(node.op, " ")
    )
