"""A run in a few rows, each with the geometric mean and the worst of its ratios."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from autotune.bench.groups import FLOAT32, FLOAT32_MODEL, GROUPS, INEXACT, ONE_THREAD, OTHER_RIVALS, Group
from autotune.core.bench_results import Race, Run
from autotune.util.units import call_time


@dataclass(frozen=True)
class Row:
    work: str
    against: str
    count: int
    mean: float
    worst: float
    worst_case: str


def summarize(run: Run) -> Iterator[Row]:
    for group in GROUPS:
        yield from _group_row(group, [race for race in run.races if group.work in race.groups], run)
    untuned = ((race.untuned_ratio, race.label) for race in run.races)
    yield from _row("a shape that was not tuned", "its tuned speed", untuned)
    for cost in run.costs:
        yield _lone_row(cost.work, cost.against, 1, cost.seconds, cost.their_seconds)


def _group_row(group: Group, members: Sequence[Race], run: Run) -> Iterator[Row]:
    present = [rival for rival in group.rivals if rival in (*run.versions, *OTHER_RIVALS)]
    against = " or ".join(present) or "fastest peer"
    against += _float32_sources(group, members)
    contests = [(race, theirs) for race in members if (theirs := _best_rival(race, group.rivals)) is not None]
    if not group.is_total:
        yield from _row(group.work, against, ((t / race.ours.seconds, race.label) for race, t in contests))
    elif any(seconds for _, seconds in contests):
        our_total = sum(race.count * race.ours.seconds for race, _ in contests)
        their_total = sum(race.count * seconds for race, seconds in contests)
        yield _lone_row(group.work, against, len(contests), our_total, their_total)


def _best_rival(race: Race, rivals: Sequence[str]) -> float | None:
    if FLOAT32_MODEL in rivals:
        return sum(step.count * step.timing.seconds for step in race.float32_model) / race.count
    if INEXACT in rivals:
        return min((t.seconds for t in race.peers.values() if t.exact is False), default=None)
    timings = {**race.peers, ONE_THREAD: race.one_thread, FLOAT32: race.float32}
    return min((t.seconds for name in rivals or race.peers if (t := timings.get(name))), default=None)


def _float32_sources(group: Group, members: Sequence[Race]) -> str:
    """A float32 form that was not tuned flatters the 8-bit one, so the row says how many there were."""
    if FLOAT32_MODEL in group.rivals:
        timings = [step.timing for race in members for step in race.float32_model]
    else:
        timings = [race.float32 for race in members if race.float32 and FLOAT32 in group.rivals]
    untuned = sum(timing.form != "tuned" for timing in timings)
    return f" ({untuned} of {len(timings)} untuned)" if untuned else ""


def _row(work: str, against: str, cases: Iterable[tuple[float | None, str]]) -> Iterator[Row]:
    if measured := [(ratio, label) for ratio, label in cases if ratio is not None]:
        mean = statistics.geometric_mean(ratio for ratio, _ in measured)
        yield Row(work, against, len(measured), mean, *min(measured))


def _lone_row(work: str, against: str, count: int, ours: float, theirs: float) -> Row:
    times = f"{call_time(ours)} against {call_time(theirs)}"
    return Row(work, against, count, theirs / ours, theirs / ours, times)
