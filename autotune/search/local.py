"""The neighbourhood search, as an Optuna sampler."""

import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from autotune.core.space import Variant
from autotune.search.parameters import distributions_of, params_of
from autotune.search.records import Key, key
from autotune.search.study import Study

CENTRES = 3
RECENT_TRIALS = 8
WINNING_RATIO = 0.99

# How far a neighbour falls back in the queue when its move has been tried: 2 places for each 1% lost.
PLACES_FOR_A_TIE = 4
PLACES_PER_LOSS = 200
PLACES_PER_CENTRE = 15  # for each centre that is ahead of its own
RANDOM_PLACES = 2  # at most, so that another seed takes another path

# The first of some variants that can be tried now, else the first that must wait for a compile, else None.
Pick = Callable[[Iterator[Variant]], Variant | None]


class _Neighbour(NamedTuple):
    variant: Variant
    move: Key  # the parameters in which it differs from the centre
    place: float  # in the queue, while its move is untried


class LocalSampler(BaseSampler):
    """Samples the neighbours of the best variants, the most promising moves first.

    It reads our `Study`, since Optuna's values tell neither the leader nor what a trial ran against.
    """

    def __init__(self, study: Study, pick: Pick, seed: int) -> None:
        self._study = study
        self._pick = pick
        self._random = random.Random(seed)
        self._neighbourhoods: dict[Key, list[_Neighbour]] = {}

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return distributions_of(self._study.space)

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        space = self._study.space
        # With no neighbour left it repeats the default, and the loop finds a variant that is untried.
        return params_of(space, self._pick(self._neighbours(trial.number)) or space.default)

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        raise ValueError(f"{param_name} is not in the search space of {self._study.title}")

    def _neighbours(self, number: int) -> Iterator[Variant]:
        study = self._study
        # The best score is not always the leader's: its gain may have been too small or too noisy to count.
        centres = [trial.variant for trial in study.ranking()[:CENTRES]]
        if study.state.leader:
            centres.insert(number % 2, study.state.leader.variant)
            yield self._with_winning_moves(study.state.leader.variant)
        ratios = {key(trial.move): trial.ratio_to_leader for trial in study.trials.values() if trial.move}
        # One queue for all, so that a centre's hopeless neighbours wait for the next centre's good ones.
        queue = [
            (neighbour.place + _setback(ratios.get(neighbour.move)) + rank * PLACES_PER_CENTRE, neighbour)
            for rank, centre in enumerate({key(centre): centre for centre in centres}.values())
            for neighbour in self._around(centre)
        ]
        yield from (neighbour.variant for _, neighbour in sorted(queue, key=lambda entry: entry[0]))

    def _around(self, centre: Variant) -> list[_Neighbour]:
        if (here := key(centre)) not in self._neighbourhoods:
            self._neighbourhoods[here] = [
                _Neighbour(variant, key(variant) - here, position + self._random.uniform(0, RANDOM_PLACES))
                for position, variant in enumerate(self._study.space.neighbours(centre))
            ]
        return self._neighbourhoods[here]

    def _with_winning_moves(self, centre: Variant) -> Variant:
        """Combines the recent changes that gained, since only one in each batch became the leader."""
        recent = list(self._study.trials.values())[-RECENT_TRIALS:]
        wish = dict(centre)
        for trial in sorted(recent, key=lambda trial: trial.ratio_to_leader, reverse=True):
            if trial.ratio_to_leader < WINNING_RATIO:
                wish |= trial.move
        return self._study.space.snap(wish)


def _setback(ratio: float | None) -> float:
    """The places that a neighbour falls back, by the ratio that its move had against an earlier leader."""
    return 0 if ratio is None else PLACES_FOR_A_TIE + PLACES_PER_LOSS * (ratio - 1)
