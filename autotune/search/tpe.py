"""Optuna's TPE sampler, whose suggestions are moved to the nearest valid variant."""

import math
from collections.abc import Iterable

import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.trial import TrialState

from autotune.core.space import Space, Variant
from autotune.search.records import Key, Trial, key

_STARTUP_TRIALS = 5


class Tpe:
    """Works on indices into each axis, where TPE can tell near values from far ones.

    It has a study of its own in memory: a suggestion is seldom the variant that gets measured, and
    only what was measured belongs in the store.
    """

    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._indices: dict[str, BaseDistribution] = {
            name: IntDistribution(0, len(values) - 1) for name, values in space.axes.items()
        }
        sampler = optuna.samplers.TPESampler(n_startup_trials=_STARTUP_TRIALS, multivariate=True, seed=seed)
        self._study = optuna.create_study(direction="minimize", sampler=sampler)
        self._known: set[Key] = set()

    def suggest(self, trials: Iterable[Trial]) -> Variant:
        for trial in trials:
            if key(trial.variant) not in self._known:
                self._learn(trial)
        asked = self._study.ask(self._indices)
        self._study.tell(asked, state=TrialState.FAIL)  # the one state that TPE ignores
        return self._space.snap({name: self._space.axes[name][at] for name, at in asked.params.items()})

    def _learn(self, trial: Trial) -> None:
        self._known.add(key(trial.variant))
        # TPE needs every axis, also those that only another algorithm has.
        values = {**self._space.default, **trial.variant}
        indices = {
            name: axis.index(values[name]) if values.get(name) in axis else len(axis) // 2
            for name, axis in self._space.axes.items()
        }
        self._study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.PRUNED if trial.failure else TrialState.COMPLETE,
                value=None if trial.failure else math.log(trial.ratio),
                params=indices,
                distributions=self._indices,
            )
        )
