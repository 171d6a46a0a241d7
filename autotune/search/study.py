"""All that is known of one problem at one thread count, kept in an Optuna study."""

import hashlib
import json
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import TrialState

from autotune.errors import AutotuneError
from autotune.machine import Target
from autotune.ops import Problem, Variant
from autotune.search.records import Key, State, Trial, Verdict, key
from autotune.search.store import FORMAT, Store


class Study:
    def __init__(
        self,
        store: Store,
        problem: Problem,
        target: Target,
        *,
        count: int = 1,
        setup: Sequence[str] = (),
        retune: bool = False,
    ) -> None:
        """`setup` is whatever else a timing depends on: CPU, compiler, templates."""
        self.problem = problem
        self.target = target
        self.count = count
        self.space = problem.space(target)
        self.signature = problem.signature()
        self.trials: dict[Key, Trial] = {}
        self.state = State()
        self.former_winners: list[Variant] = []  # under another CPU, compiler, template or space
        self._store = store

        circumstances = _digest(FORMAT, setup, target.isa.name, self.space.default, self.space.products)
        stem = f"{problem.op}-{_digest(problem.entry())}-t{target.threads}-{circumstances}"
        generation = 0
        while f"{stem}-{generation + 1}" in store.names:
            generation += 1
        if retune and f"{stem}-{generation}" in store.names:
            generation += 1
        self.name = f"{stem}-{generation}"
        if self.name in store.names:
            self._load()

    @property
    def threads(self) -> int:
        return self.target.threads

    @property
    def title(self) -> str:
        return f"{self.problem.label()}, {self.threads} thread{'s' * (self.threads > 1)}"

    def ranking(self) -> list[Trial]:
        """The trials that worked, the fastest first."""
        return sorted((trial for trial in self.trials.values() if not trial.failure), key=lambda t: t.ratio)

    def has_failed(self, variant: Variant) -> bool:
        trial = self.trials.get(key(variant))
        return trial is not None and trial.failure is not None

    def is_settled(self) -> bool:
        """Whether a final has been held since the last trial."""
        verdict = self.state.verdict
        return verdict is not None and verdict == self.best() and verdict.trials >= len(self.trials)

    def is_finished(self, budget: float) -> bool:
        return self.state.completed_budget >= budget or (self.state.converged and self.is_settled())

    def best(self) -> Verdict | None:
        """The last final's verdict, or the leader's own figures if it has had no final."""
        leader, verdict = self.state.leader, self.state.verdict
        if leader is None:
            return None
        if verdict and verdict.winner == leader.variant:
            return verdict
        default_seconds = None if self.has_failed(self.space.default) else leader.seconds / leader.ratio
        return Verdict(leader.variant, leader.seconds, default_seconds)

    def winner(self) -> Variant:
        if self.state.leader:
            return self.state.leader.variant
        default = self.trials.get(key(self.space.default))
        if default and default.failure:
            raise AutotuneError(
                f"{self.title}: none of the {len(self.trials)} variants tried works; --retune tries again. "
                f"The default failed ({default.failure.cause}): {default.failure.detail}"
            )
        return self.space.default

    def add(self, trial: Trial) -> None:
        """Stores a finished trial in one record, so that a killed run leaves none half done."""
        self.trials[key(trial.variant)] = trial
        self._choose_leader_if_none()
        axes = self.space.axes
        params = {name: value for name, value in trial.variant.items() if value in axes.get(name, ())}
        distributions: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(axes[name]) for name in params
        }
        self._optuna.add_trial(
            optuna.trial.create_trial(
                state=TrialState.PRUNED if trial.failure else TrialState.COMPLETE,
                value=None if trial.failure else trial.ratio,
                params=params,
                distributions=distributions,
                user_attrs=msgspec.to_builtins(trial),
            )
        )

    def save(self) -> None:
        self._optuna.set_user_attr("state", msgspec.to_builtins(self.state))

    def similarity(self, other: "Study") -> float:
        """Falls with each doubling of a dimension or of the threads; 0 for another kind of problem."""
        doublings = abs(math.log2(self.threads / other.threads)) + self.signature.distance(other.signature)
        return 1 / (1 + doublings)

    @cached_property
    def _optuna(self) -> optuna.Study:
        study = optuna.create_study(
            storage=self._store.storage(self.name),
            study_name=self.name,
            direction="minimize",
            load_if_exists=True,
        )
        if "problem" not in study.user_attrs:
            study.set_user_attr("problem", self.problem.entry() | {"threads": self.threads})
        return study

    def _load(self) -> None:
        trials = [msgspec.convert(trial.user_attrs, Trial) for trial in self._optuna.get_trials(False)]
        self.trials = {key(trial.variant): trial for trial in trials}
        self.state = msgspec.convert(self._optuna.user_attrs.get("state", {}), State)
        self._choose_leader_if_none()

    def _choose_leader_if_none(self) -> None:
        if self.state.leader is None or self.has_failed(self.state.leader.variant):
            self.state.leader = next(iter(self.ranking()), None)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=dict).encode()).hexdigest()[:12]
