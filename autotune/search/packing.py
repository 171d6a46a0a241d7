"""In a model, all the winners of a layer use one packed layout, so that its weights are stored once."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from autotune.core.space import Variant
from autotune.core.threads import share_work_alike
from autotune.search.proposals import Candidate
from autotune.search.records import key
from autotune.search.study import Choice, Study

Layer = Sequence[Study]  # the studies whose winners read the same weights


def layers_of(studies: Iterable[Study]) -> list[Layer]:
    """Groups studies by their `layer`. A study without one is a group by itself."""
    layers: dict[Hashable, list[Study]] = {}
    for study in studies:
        layers.setdefault(study if study.layer is None else study.layer, []).append(study)
    return list(layers.values())


def with_one_packing(options: Mapping[Study, Sequence[Choice]]) -> dict[Study, Choice]:
    """Each study's first option in the packing that has the least total time.

    A study's options come best first. One that packs nothing goes with any packing.
    """
    winners = {study: choices[0] for study, choices in options.items()}
    if len({packing_of(study, choice.variant) for study, choice in winners.items()} - {""}) <= 1:
        return winners
    best = {study: _best_by_packing(study, choices) for study, choices in options.items()}
    possible = [
        {study: next(best[study][name] for name in best[study] if name in (packing, "")) for study in best}
        for packing in dict.fromkeys(name for found in best.values() for name in found)
        if all(packing in found or "" in found for found in best.values())
    ]
    # There is none in common if the defaults pack differently, or winners from a manifest do.
    return min(possible, key=lambda chosen: sum(s.count * chosen[s].seconds for s in chosen), default=winners)


def borrowed_winners(study: Study, layer: Layer) -> Iterator[Candidate]:
    """The layer's winners in other packings than this study's, if it has not tried them."""
    own = study.winner()
    threading = {name: value for name, value in own.items() if not share_work_alike({name: value}, {})}
    seen = {"", packing_of(study, own)}
    for other in layer:
        if other.state.leader and (packing := packing_of(other, other.winner())) not in seen:
            variant = study.space.snap({**other.winner(), **threading})
            if packing_of(study, variant) == packing and key(variant) not in study.trials:
                seen.add(packing)
                yield Candidate(variant, "similar")


def packing_of(study: Study, variant: Variant) -> str:
    return study.problem.packing(variant)


def _best_by_packing(study: Study, choices: Iterable[Choice]) -> dict[str, Choice]:
    found: dict[str, Choice] = {}
    for choice in choices:
        # An earlier study may have tried variants that are no longer in the space.
        if not choice.is_inherited or choice.variant in study.space:
            found.setdefault(packing_of(study, choice.variant), choice)
    return found
