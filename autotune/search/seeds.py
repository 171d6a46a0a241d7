"""The variants that a study tries before it asks its sampler."""

from collections.abc import Iterable, Sequence

from autotune.core.space import Variant
from autotune.search.proposals import Candidate
from autotune.search.records import Key, key
from autotune.search.study import Study

SIMILAR_WINNERS = 3


def seeds_of(study: Study, others: Sequence[Study]) -> list[Candidate]:
    space = study.space
    return [
        Candidate(space.default, "default"),
        *(Candidate(winner, "similar") for winner in study.history.winners),
        *(Candidate(variant, "similar") for variant in _similar_winners(study, others)),
        *(Candidate(space.snap(hint), "favourite") for hint in space.favourites),
    ]


def _similar_winners(study: Study, others: Sequence[Study]) -> Iterable[Variant]:
    tuned = [other for other in others if other is not study and other.state.leader]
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
