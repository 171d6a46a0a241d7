"""How runs that share a study divide its work and agree on its state, with no lock and no master."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from msgspec.structs import asdict

from autotune.search.records import State

Work = TypeVar("Work")


def claimed_first(works: Iterable[Work], claim: Callable[[Work], bool]) -> Iterator[Work]:
    """Yields what this run can claim, one at a time. The rest follows, in case its claimant has died."""
    rest = []
    for work in works:
        if claim(work):
            yield work
        else:
            rest.append(work)
    yield from rest


def merge(base: State, ours: State, theirs: State) -> State:
    """Both come from `base`. A field that one side has changed takes that side's value."""
    changes = {name: value for name, value in asdict(ours).items() if value != getattr(base, name)}
    merged = State(**asdict(theirs) | changes)

    # The leader that loses here is still among the best trials, so the next confirmation times it again.
    if ours.leader and theirs.leader and base.leader not in (ours.leader, theirs.leader):
        merged.leader = min(theirs.leader, ours.leader, key=lambda trial: trial.ratio)
    for result in (theirs.confirmed, ours.confirmed):
        if merged.leader and result and result.winner == merged.leader.variant and result != base.confirmed:
            merged.confirmed = result
    merged.improved_at = max(ours.improved_at, theirs.improved_at)
    merged.completed_budget = max(ours.completed_budget, theirs.completed_budget)
    # The budget is wall-clock time, so each run counts on from what it found when it started.
    merged.spent = ours.spent
    # Noise can only lower a peak, so keep the higher one.
    merged.peaks = max(filter(None, (theirs.peaks, ours.peaks)), key=lambda peaks: peaks.flops, default=None)
    return merged
