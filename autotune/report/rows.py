"""The figures of each problem, from which every format is drawn."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec

from autotune.core.bench_results import Race, Timing
from autotune.core.manifest import KernelRecord
from autotune.report.folder import Folder
from autotune.report.gain import Gain


@dataclass(frozen=True)
class Row:
    index: int  # in the manifest
    kernel: KernelRecord
    share: float | None  # of the workload's time at this thread count
    race: Race | None
    base: KernelRecord | None  # the same problem on the library's fewest threads, if this row has more

    @property
    def rate(self) -> float | None:
        """The speed, in the unit that `unit` names."""
        work, seconds = self.kernel.flops or self.kernel.bytes, self.kernel.seconds
        return work / seconds / 1e9 if seconds else None

    @property
    def unit(self) -> str:
        return "GB/s" if not self.kernel.flops else "GOP/s" if self.kernel.integer else "GFLOP/s"

    @property
    def roofline_share(self) -> float | None:
        least, seconds = self.kernel.roofline_seconds, self.kernel.seconds
        return least / seconds if least and seconds else None

    @property
    def gain(self) -> Gain | None:
        """The winner's gain over the default variant."""
        ours, default, spread = self.kernel.seconds, self.kernel.default_seconds, self.kernel.spread
        return Gain.of(ours, default, spread, spread) if ours and default else None

    @property
    def scaling(self) -> Gain | None:
        """The gain over the library's fewest threads."""
        ours, base = self.kernel, self.base
        if not (base and base.seconds and ours.seconds):
            return None
        return Gain.of(ours.seconds, base.seconds, ours.spread, base.spread)

    @property
    def peers(self) -> dict[str, Timing]:
        return self.race.peers if self.race else {}

    def gain_over(self, peer: str | None = None) -> Gain | None:
        """From the race's own times, which were taken together. By default, over the fastest peer."""
        if not self.race or not (theirs := self.peers.get(peer or self.race.fastest_peer or "")):
            return None
        return Gain.between(self.race.ours, theirs)


def identity(problem: dict[str, Any], threads: int) -> tuple[bytes, int]:
    return msgspec.json.encode(problem, order="sorted"), threads


def rows_of(folder: Folder) -> list[Row]:
    """Sorted by thread count, and then with the largest share of the time first."""
    kernels, runs = folder.manifest.kernels, folder.bench.runs.values()
    races = {identity(race.problem, run.threads): race for run in runs for race in run.races}
    fewest = min(folder.manifest.thread_counts, default=1)
    records = {identity(kernel.problem, kernel.threads): kernel for kernel in kernels}
    totals: defaultdict[int, float] = defaultdict(float)
    for kernel in kernels:
        totals[kernel.threads] += kernel.count * (kernel.seconds or 0)
    rows = [
        Row(
            index,
            kernel,
            kernel.count * kernel.seconds / totals[kernel.threads] if kernel.seconds else None,
            races.get(identity(kernel.problem, kernel.threads)),
            records.get(identity(kernel.problem, fewest)) if kernel.threads > fewest else None,
        )
        for index, kernel in enumerate(kernels)
    ]
    return sorted(rows, key=lambda row: (row.kernel.threads, -(row.share or 0)))


def peer_names(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in sorted(rows, key=lambda row: row.index) for name in row.peers))
