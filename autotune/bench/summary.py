"""A run in a few rows, each with the geometric mean and the worst of its ratios."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from autotune.bench.groups import GROUPS
from autotune.bench.results import Run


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
        members = [race for race in run.races if group in race.groups]
        yield from _row(group, "fastest peer", ((race.ratio, race.label) for race in members))
    untuned = ((race.untuned_ratio, race.label) for race in run.races)
    yield from _row("a shape that was not tuned", "its tuned speed", untuned)
    for overhead in run.overheads:
        times = f"{overhead.seconds * 1e9:.0f} ns against {overhead.peer_seconds * 1e9:.0f} ns"
        ratio = overhead.peer_seconds / overhead.seconds
        yield from _row(f"call overhead, {overhead.call}", overhead.peer, [(ratio, times)])


def _row(work: str, against: str, cases: Iterable[tuple[float | None, str]]) -> Iterator[Row]:
    if measured := [(ratio, label) for ratio, label in cases if ratio is not None]:
        mean = statistics.geometric_mean(ratio for ratio, _ in measured)
        yield Row(work, against, len(measured), mean, *min(measured))
