"""Searches for the fastest assignment of precisions that stays within the tolerance."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import TrialState

from autotune.graph.precisions import FLOAT, OPTIONS, STATIC, Assignment, Precisions
from autotune.library.distance import relative_error
from autotune.model_search.greedy import Option, greedy_path
from autotune.model_search.layer_times import LayerTimes
from autotune.model_search.probe import Probe
from autotune.model_search.tolerance import Tolerance
from autotune.ops import Array

_EFFECTS_SHARE = 0.5  # of the time
_EFFECT_SAMPLES = 4
_FALLBACKS = (0.8, 0.5, 0.1)  # of the chosen assignment's error
_AS_FAST = 1.005
_POPULATION = 8
_PATIENCE = 150  # proposals without a gain


class Trial(msgspec.Struct, frozen=True):
    assignment: Assignment
    time: float  # as a share of the float32 model's
    error: float  # the largest on the searched samples
    likely_worst: float  # on those that are held out
    estimate: float  # of the error in relative L2, which orders trials that a coarse metric cannot


def fastest_within(trials: Sequence[Trial], limit: float, estimate: float = math.inf) -> Trial:
    """The most exact of those that are about the fastest. The first is float32, which is always within."""
    within = [
        trials[0],
        *(each for each in trials if each.likely_worst <= limit and each.estimate <= estimate),
    ]
    least = min(each.time for each in within)
    return min((each for each in within if each.time <= _AS_FAST * least), key=lambda each: each.likely_worst)


class PrecisionSearch:
    def __init__(
        self,
        precisions: Precisions,
        probe: Probe,
        times: LayerTimes,
        tolerance: Tolerance,
        expected: Sequence[list[Array]],
        seed: int,
    ) -> None:
        """`expected` has the float32 model's outputs on the searched samples."""
        self._probe, self._times, self._tolerance, self._expected = probe, times, tolerance, expected
        self._floats = precisions.uniform(FLOAT)
        self._options = [
            {name: Option(times.of(index, name), 0.0) for name in times.worthwhile(index)}
            for index in range(len(self._floats))
        ]
        self._space: dict[str, BaseDistribution] = {
            str(index): CategoricalDistribution([*each])
            for index, each in enumerate(self._options)
            if len(each) > 1
        }
        sampler = optuna.samplers.NSGAIISampler(population_size=_POPULATION, seed=seed % 2**32)
        self._study = optuna.create_study(directions=["minimize", "minimize"], sampler=sampler)
        self._trials = {self._floats: Trial(self._floats, 1.0, 0.0, 0.0, 0.0)}

    def run(self, seconds: float) -> list[Trial]:
        """However short the time, it bisects one greedy path."""
        if not self._space:
            return [*self._trials.values()]
        deadline = time.monotonic() + seconds
        self._measure_effects(time.monotonic() + _EFFECTS_SHARE * seconds)
        # A lone layer on bytes pays for conversions, so a path without such layers may be the faster.
        dynamic = greedy_path(
            [{name: x for name, x in each.items() if name != STATIC} for each in self._options]
        )
        self._bisect(dynamic)
        if time.monotonic() < deadline and any(STATIC in each for each in self._options):
            self._bisect(greedy_path(self._options))
        for share in _FALLBACKS:
            safer = [each for each in dynamic if self._estimate(each) <= share * self._best().estimate]
            self._seed(safer[-1])
        for option in OPTIONS[1:] if time.monotonic() < deadline else ():
            self._seed(self._uniform(option))  # which shows what another tolerance would give
        self._explore(deadline)
        return [*self._trials.values()]

    def _best(self) -> Trial:
        return fastest_within([*self._trials.values()], self._tolerance.limit)

    def _uniform(self, option: str) -> Assignment:
        return tuple(next((x for x in (option, "int16") if x in each), FLOAT) for each in self._options)

    def _estimate(self, assignment: Assignment) -> float:
        return math.sqrt(
            sum(each[name].variance for each, name in zip(self._options, assignment, strict=True))
        )

    def _variance(self, assignment: Assignment, number: int) -> float:
        """In relative L2 where that applies, since a user's metric may not notice one layer."""
        expected, sample = self._expected[number], self._tolerance.searched[number]
        outputs = self._probe.outputs(sample, self._times.settings(assignment))
        pairs = [
            (y, x)
            for x, y in zip(expected, outputs, strict=True)
            if x.dtype.kind == "f" and x.shape == y.shape
        ]
        error = (
            relative_error(*zip(*pairs, strict=True)) if pairs else self._tolerance.error(expected, outputs)
        )
        return min(error, 1e6) ** 2

    def _measure_effects(self, deadline: float) -> None:
        """Of each layer alone. One that there is no time for has an even share of its option's."""
        wanted: list[tuple[int, str]] = []
        for option in OPTIONS[1:]:
            if not (layers := [index for index, each in enumerate(self._options) if option in each]):
                continue
            together = self._variance(tuple(option if option in each else FLOAT for each in self._options), 0)
            for index in layers:
                self._options[index][option] = Option(self._times.of(index, option), together / len(layers))
            # It does not matter which layers cause an error that is far below the tolerance.
            if self._tolerance.metric or math.sqrt(together) > self._tolerance.limit / 8:
                wanted += [(index, option) for index in layers]
        wanted.sort(key=lambda each: self._times.of(*each) - self._times.of(each[0], FLOAT))
        found: defaultdict[tuple[int, str], list[float]] = defaultdict(list)
        for number in range(min(_EFFECT_SAMPLES, len(self._expected))):
            for index, option in wanted:
                if time.monotonic() < deadline:
                    alone = (*self._floats[:index], option, *self._floats[index + 1 :])
                    found[index, option].append(self._variance(alone, -1 - number))
        for (index, option), variances in found.items():
            self._options[index][option] = Option(self._times.of(index, option), float(np.mean(variances)))

    def _bisect(self, path: Sequence[Assignment]) -> None:
        """Finds the last on the path that is within the tolerance."""
        low, high, middle = 0, len(path), len(path) - 1
        while high - low > 1:
            if self._seed(path[middle]).likely_worst <= self._tolerance.limit:
                low = middle
            else:
                high = middle
            middle = (low + high) // 2

    def _without_lone_bytes(self, assignment: Assignment) -> Assignment:
        """A layer on bytes stays so only if that is faster, with the conversions around it."""
        for index in (index for index, name in enumerate(assignment) if name == STATIC):
            options = self._options[index]
            names = (name for name, x in options.items() if x.variance <= options[STATIC].variance)
            others = ((*assignment[:index], name, *assignment[index + 1 :]) for name in names)
            assignment = min(others, key=self._times.total)
        return assignment

    def _seed(self, assignment: Assignment) -> Trial:
        assignment = self._without_lone_bytes(assignment)
        if assignment not in self._trials:
            self._study.enqueue_trial({name: assignment[int(name)] for name in self._space})
            self._try(self._study.ask(self._space), assignment)
        return self._trials[assignment]

    def _explore(self, deadline: float) -> None:
        stale = 0
        while stale < _PATIENCE and time.monotonic() < deadline:
            asked, best = self._study.ask(self._space), self._best()
            assignment = tuple(asked.params.get(str(index), FLOAT) for index in range(len(self._floats)))
            # The layers' own figures rule most proposals out, at no cost.
            reach = (
                1.2
                * best.estimate
                * (self._tolerance.limit / best.likely_worst if best.likely_worst else math.inf)
            )
            is_hopeless = (
                self._times.total(assignment) > 0.999 * best.time or self._estimate(assignment) > reach
            )
            if assignment in self._trials or is_hopeless:
                self._study.tell(asked, state=TrialState.PRUNED)
            else:
                self._try(asked, assignment)
            stale = stale + 1 if self._best() is best else 0

    def _try(self, asked: optuna.Trial, assignment: Assignment) -> None:
        settings, tolerance = self._times.settings(assignment), self._tolerance
        pairs = zip(self._expected, tolerance.searched, strict=True)
        errors = [
            tolerance.error(expected, self._probe.outputs(sample, settings)) for expected, sample in pairs
        ]
        share, worst = self._times.total(assignment), tolerance.likely_worst(errors)
        self._trials[assignment] = Trial(assignment, share, max(errors), worst, self._estimate(assignment))
        self._study.tell(asked, [share, worst])
