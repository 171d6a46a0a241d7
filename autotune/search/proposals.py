"""The ask-and-tell loop, which turns any Optuna sampler's trials into valid variants that are untried."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import optuna
from optuna.samplers import BaseSampler
from optuna.storages import InMemoryStorage
from optuna.trial import TrialState

from autotune.core.manifest import Origin
from autotune.core.space import Variant
from autotune.search.parameters import distributions_of, params_of
from autotune.search.records import Key, Trial, key
from autotune.search.samplers import SamplerError, origin_of, sampler_for
from autotune.search.study import Study
from autotune.util.errors import AutotuneError

RANDOM_DRAWS = 20


@dataclass(frozen=True)
class Candidate:
    variant: Variant
    origin: Origin

    @classmethod
    def of(cls, trial: Trial) -> "Candidate":
        return cls(trial.variant, trial.origin)


class Proposer:
    """Asks and tells for one study. It proposes no variant twice, and none that the study has tried.

    The sampler works on an Optuna study in memory. The store holds only finished trials, each in one record,
    so that a killed run leaves none running.
    """

    def __init__(self, study: Study, sampler: str | BaseSampler, seed: int) -> None:
        self.error: SamplerError | None = None  # once the sampler has raised, there are no more proposals
        self._study = study
        self._choice = sampler
        self._random = random.Random(f"{seed} {study.problem.entry()} {study.threads} {len(study.trials)}")
        self._distributions = distributions_of(study.space)
        self._is_affordable: Callable[[Variant], bool] = lambda variant: True
        self._running: dict[Key, optuna.Trial] = {}
        self._told: set[Key] = set()

    def enqueue(self, seeds: Iterable[Candidate]) -> Iterator[Candidate]:
        """Enqueues each only when its turn comes, so that a short visit leaves none in the queue."""
        with self._guard():
            for seed in seeds:
                if self._is_new(seed.variant):
                    self._tell()
                    self._optuna.enqueue_trial(params_of(self._study.space, seed.variant))
                    self._running[key(seed.variant)] = self._optuna.ask(self._distributions)
                    yield seed

    def explore(self, is_affordable: Callable[[Variant], bool]) -> Iterator[Candidate]:
        """Asks once for each candidate, until the space is exhausted."""
        self._is_affordable = is_affordable
        with self._guard():
            for untried in iter(self._first_untried, None):
                if self.error:
                    return
                self._tell()
                asked = self._optuna.ask(self._distributions)
                candidate = self._near(asked.params) or Candidate(untried, "random")
                self._running[key(candidate.variant)] = asked
                yield candidate

    def end_visit(self) -> None:
        """Tells the last results. What was asked for but not measured may be proposed again."""
        with self._guard():
            self._tell()
            while self._running:
                self._optuna.tell(self._running.popitem()[1], state=TrialState.FAIL)

    def _first_untried(self) -> Variant | None:
        return next(filter(self._is_new, self._study.space), None)

    def _near(self, params: Variant) -> Candidate | None:
        """The nearest valid variant, else a neighbour of that, else a random one.

        Asking again instead might never end, since a sampler can repeat itself, as TPE does.
        """
        space = self._study.space
        nearest = space.snap(params)
        draws: list[Variant] = []

        def variants() -> Iterator[Variant]:
            yield nearest
            yield from space.neighbours(nearest)
            draws.extend(space.sample(self._random) for _ in range(RANDOM_DRAWS))
            yield from draws

        if (variant := self._pick(variants())) is None:
            return None
        return Candidate(variant, "random" if variant in draws else origin_of(self._optuna.sampler))

    def _pick(self, variants: Iterator[Variant]) -> Variant | None:
        """The first that is new. Those that are too costly to compile now come last."""
        new, again = itertools.tee(filter(self._is_new, variants))
        return next(itertools.chain(filter(self._is_affordable, new), again), None)

    def _tell(self) -> None:
        """Tells the results that have come, and adds those of earlier runs and other machines."""
        for name, trial in self._study.trials.items():
            if name in self._told:
                continue
            self._told.add(name)
            # TPE avoids what was pruned, but ignores what failed.
            value, state = (None, TrialState.PRUNED) if trial.failure else (trial.ratio, TrialState.COMPLETE)
            if asked := self._running.pop(name, None):
                self._optuna.tell(asked, value, state)
            else:
                params = params_of(self._study.space, trial.variant)
                self._optuna.add_trial(
                    optuna.trial.create_trial(
                        state=state, value=value, params=params, distributions=self._distributions
                    )
                )

    def _is_new(self, variant: Variant) -> bool:
        name = key(variant)
        return name not in self._study.trials and name not in self._running

    @cached_property
    def _optuna(self) -> optuna.Study:
        name, storage = self._study.name, InMemoryStorage()
        storage.create_new_study([optuna.study.StudyDirection.MINIMIZE], name)
        sampler = sampler_for(self._choice, self._study, self._pick, self._random.getrandbits(32))
        return _UnstoppableStudy(name, storage, sampler)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Keeps the sampler's error for later, so that the visit can store and confirm what it has."""
        try:
            yield
        except AutotuneError:
            raise  # not the sampler's: the check of the compile budget calls a user's op
        except Exception as cause:
            if self.error is None:
                name = self._choice if isinstance(self._choice, str) else type(self._choice).__name__
                self.error = SamplerError(
                    f"the sampler {name} failed on {self._study.title}: {type(cause).__name__}: {cause}\n"
                    "The trials so far are stored, and a run with any sampler goes on from them."
                )
                self.error.__cause__ = cause


class _UnstoppableStudy(optuna.Study):
    def stop(self) -> None:
        """Grid and brute-force samplers call this when they run out, which raises outside `optimize`."""
