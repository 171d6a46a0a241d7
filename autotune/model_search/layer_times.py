"""Each layer's time in each precision, measured where it runs: among the model's other steps."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from autotune.graph.ir import Node
from autotune.graph.precisions import FLOAT, OPTIONS, Assignment, Precisions
from autotune.model_search.probe import Case, Probe, interleaved, shares

_MOST_ROUNDS = 15
_NOTABLE = 0.95  # of a more exact option's time; a smaller gain may be noise, or be lost to tuning


class LayerTimes:
    """A time is a share of the float32 model's, as a mean over the cases."""

    def __init__(self, precisions: Precisions, probe: Probe, cases: Sequence[Case], seconds: float) -> None:
        self._precisions, self._steps = precisions, probe.program.steps
        self._alternatives = set(precisions.graph.all_nodes())
        uniform = [self.settings(each) for each in dict.fromkeys(map(precisions.uniform, OPTIONS))]
        # A run of all the steps times those that no uniform assignment has, such as conversions.
        masks = np.array([*uniform, [0] * len(self._steps)])
        runs, parts = [(probe, mask) for mask in masks.tolist()], np.zeros(len(self._steps))
        first_runs = (masks == 0).argmax(0)
        for case, allowance in shares(cases, seconds):
            times = np.array(interleaved(runs, case, allowance, _MOST_ROUNDS))
            own = np.median(times, 1)[first_runs, np.arange(len(self._steps))]
            parts += own / own[masks[0] == 0].sum() / len(cases)
        self._times: defaultdict[Node | None, float] = defaultdict(float)
        for step, share in zip(self._steps, parts.tolist(), strict=True):
            self._times[step.node if step.node in self._alternatives else None] += share

    def settings(self, assignment: Assignment) -> list[int]:
        idle = self._alternatives - self._precisions.nodes(assignment)
        return [-(step.node in idle) for step in self._steps]

    def total(self, assignment: Assignment) -> float:
        return self._times[None] + sum(self._times[node] for node in self._precisions.nodes(assignment))

    def of(self, layer: int, option: str) -> float:
        return sum(self._times[node] for node in self._precisions.own_nodes(layer, option))

    def worthwhile(self, layer: int) -> list[str]:
        """Float32, and the options that are notably faster than it and than int16."""
        options = self._precisions.options(layer)
        exact = [
            FLOAT,
            *["int16"] * ("int16" in options and self.of(layer, "int16") < _NOTABLE * self.of(layer, FLOAT)),
        ]
        others = (option for option in options if option not in (FLOAT, "int16"))
        return [
            *exact,
            *(each for each in others if self.of(layer, each) < _NOTABLE * self.of(layer, exact[-1])),
        ]

    def possible_gain(self, option: str) -> float:
        """With that option wherever it is worthwhile, and else int16 where that is."""
        layers = map(self.worthwhile, range(len(self._precisions.layers)))
        best = (option if option in each else "int16" if "int16" in each else FLOAT for each in layers)
        return 1 / self.total(tuple(best))
