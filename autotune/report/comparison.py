"""Two libraries, problem by problem."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from autotune.core.manifest import KernelRecord
from autotune.report.folder import Folder
from autotune.report.gain import Gain
from autotune.report.rows import Row, identity, rows_of
from autotune.report.summary import Total


class Time(NamedTuple):
    seconds: float | None = None
    spread: float | None = None


@dataclass(frozen=True)
class Pair:
    """Either side is None for a problem that only the other library has."""

    a: KernelRecord | None
    b: KernelRecord | None
    time_a: Time
    time_b: Time
    timed_by: Literal["tuning", "default", "bench"] = "tuning"

    @property
    def either(self) -> KernelRecord:
        kernel = self.a or self.b
        assert kernel
        return kernel

    @property
    def gain(self) -> Gain | None:
        """A's time over B's: above 1, B is faster."""
        a, b = self.time_a, self.time_b
        return Gain.of(b.seconds, a.seconds, a.spread, b.spread) if a.seconds and b.seconds else None


def compare(a: Folder, b: Folder) -> list[Pair]:
    first, second = ({identity(r.kernel.problem, r.kernel.threads): r for r in _rows(x)} for x in (a, b))
    machines = {(m.cpu, m.isa, m.compiler) for m in (a.manifest.machine, b.manifest.machine)}
    pairs = [_pair(first.get(key), second.get(key), len(machines) == 1) for key in first | second]
    return sorted(pairs, key=lambda pair: (not pair.gain, pair.either.threads))


def totals(pairs: list[Pair]) -> dict[int, Total]:
    """A total for each thread count. Both sides are weighted by A's counts."""
    found = {}
    for threads in sorted({pair.either.threads for pair in pairs}):
        total = Total.of(
            (pair.either.count * (pair.time_b.seconds or 0), pair.gain)
            for pair in pairs
            if pair.gain and pair.either.threads == threads
        )
        if total:
            found[threads] = total
    return found


def counts_without_change(pairs: list[Pair]) -> set[int]:
    """The thread counts on which both libraries have the same problems, with the same winners."""
    changed = {p.either.threads for p in pairs if not (p.a and p.b and p.a.variant == p.b.variant)}
    return {pair.either.threads for pair in pairs} - changed


def _rows(folder: Folder) -> list[Row]:
    return sorted(rows_of(folder), key=lambda row: row.index)


def _pair(first: Row | None, second: Row | None, is_one_machine: bool) -> Pair:
    """A library that was written without a search has no times, so they are sought elsewhere."""
    a, b = (row.kernel if row else None for row in (first, second))
    own = Pair(a, b, _time(a), _time(b))
    if own.gain or not (first and second and a and b):
        return own
    if is_one_machine and b.default_seconds and a.variant == b.default_variant:
        return Pair(a, b, Time(b.default_seconds, b.spread), _time(b), "default")
    if is_one_machine and a.default_seconds and b.variant == a.default_variant:
        return Pair(a, b, _time(a), Time(a.default_seconds, a.spread), "default")
    if first.race and second.race:
        time_a, time_b = (Time(race.ours.seconds, race.ours.spread) for race in (first.race, second.race))
        return Pair(a, b, time_a, time_b, "bench")
    return own


def _time(kernel: KernelRecord | None) -> Time:
    return Time(kernel.seconds, kernel.spread) if kernel else Time()
