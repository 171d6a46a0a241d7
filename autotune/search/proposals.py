"""Which variant to try next: the seeds, then the leader's neighbours in step with TPE's choices."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from autotune.core.manifest import Origin
from autotune.core.space import Variant
from autotune.search.records import Key, Trial, key
from autotune.search.study import Study
from autotune.search.tpe import Tpe

SIMILAR_WINNERS = 3
TPE_EVERY = 4
CENTRES = 3
RECENT_TRIALS = 8
WINNING_RATIO = 0.99
RANDOM_DRAWS = 20

# How far a neighbour falls back in the queue when its move has been tried: 2 places for each 1% lost.
PLACES_FOR_A_TIE = 4
PLACES_PER_LOSS = 200


@dataclass(frozen=True)
class Candidate:
    variant: Variant
    origin: Origin

    @classmethod
    def of(cls, trial: Trial) -> "Candidate":
        return cls(trial.variant, trial.origin)


class Proposer:
    """Proposes no variant twice, and none that the study has tried."""

    def __init__(self, study: Study, others: Sequence[Study], seed: int) -> None:
        self._study = study
        self._others = others
        self._random = random.Random(f"{seed} {study.problem.entry()} {study.threads} {len(study.trials)}")
        self._taken = set(study.trials)
        self._neighbourhoods: dict[Key, list[Variant]] = {}

    def seeds(self) -> Iterator[Candidate]:
        space = self._study.space
        seeds = [
            Candidate(space.default, "default"),
            *(Candidate(winner, "similar") for winner in self._study.history.winners),
            *(Candidate(variant, "similar") for variant in self._similar_winners()),
            *(Candidate(space.snap(hint), "favourite") for hint in space.favourites),
        ]
        return (self._take(seed) for seed in seeds if self._is_new(seed.variant))

    def explore(self, is_affordable: Callable[[Variant], bool]) -> Iterator[Candidate]:
        """Goes on until the space is exhausted. Variants that are too costly to compile now come last."""
        for step in itertools.count(1):
            ideas, again = itertools.tee(idea for idea in self._ideas(step) if self._is_new(idea.variant))
            affordable = (idea for idea in ideas if is_affordable(idea.variant))
            rest = (Candidate(other, "random") for other in self._study.space if self._is_new(other))
            if (candidate := next(itertools.chain(affordable, again, rest), None)) is None:
                return
            yield self._take(candidate)

    def _ideas(self, step: int) -> Iterator[Candidate]:
        study = self._study
        # The best score is not always the leader's: its gain may have been too small or too noisy to count.
        centres = [trial.variant for trial in study.ranking()[:CENTRES]]
        if study.state.leader:
            centres.insert(step % 2, study.state.leader.variant)
            yield self._with_winning_moves(study.state.leader.variant)
        if step % TPE_EVERY == 0:
            yield Candidate(self._tpe.suggest(study.trials.values()), "tpe")
        for centre in centres:
            yield from self._around(centre)
        for _ in range(RANDOM_DRAWS):
            yield Candidate(study.space.sample(self._random), "random")

    @cached_property
    def _tpe(self) -> Tpe:
        return Tpe(self._study.space, self._random.getrandbits(32))

    def _around(self, centre: Variant) -> Iterator[Candidate]:
        """Its neighbours, ordered by how much the same change gained or lost on an earlier leader."""
        here = key(centre)
        if here not in self._neighbourhoods:
            self._neighbourhoods[here] = self._study.space.neighbours(centre)
        ratios = {
            key(trial.move): trial.ratio_to_leader for trial in self._study.trials.values() if trial.move
        }

        def place(entry: tuple[int, Variant]) -> float:
            position, neighbour = entry
            ratio = ratios.get(key(neighbour) - here)
            return position if ratio is None else position + PLACES_FOR_A_TIE + PLACES_PER_LOSS * (ratio - 1)

        for _, neighbour in sorted(enumerate(self._neighbourhoods[here]), key=place):
            yield Candidate(neighbour, "neighbour")

    def _with_winning_moves(self, centre: Variant) -> Candidate:
        """Combines the recent changes that gained, since only one in each batch became the leader."""
        recent = list(self._study.trials.values())[-RECENT_TRIALS:]
        wish = dict(centre)
        for trial in sorted(recent, key=lambda trial: trial.ratio_to_leader, reverse=True):
            if trial.ratio_to_leader < WINNING_RATIO:
                wish |= trial.move
        return Candidate(self._study.space.snap(wish), "neighbour")

    def _similar_winners(self) -> Iterable[Variant]:
        study = self._study
        tuned = [other for other in self._others if other is not study and other.state.leader]
        winners: dict[Key, Variant] = {}
        for source in sorted(tuned, key=study.similarity, reverse=True)[: 3 * SIMILAR_WINNERS]:
            if len(winners) == SIMILAR_WINNERS or not study.similarity(source):
                break
            # Leave out the parameters for which the other study had only one value to choose from.
            axes = source.space.axes
            chosen = {name: value for name, value in source.winner().items() if len(axes.get(name, ())) > 1}
            if (variant := study.space.snap(chosen)) != study.space.default:
                winners[key(variant)] = variant
        return winners.values()

    def _is_new(self, variant: Variant) -> bool:
        return key(variant) not in self._taken

    def _take(self, candidate: Candidate) -> Candidate:
        self._taken.add(key(candidate.variant))
        return candidate
