"""Two libraries, problem by problem."""

from dataclasses import dataclass

from autotune.core.manifest import KernelRecord
from autotune.report.folder import Folder
from autotune.report.rows import Gain, identity
from autotune.report.summary import Total


@dataclass(frozen=True)
class Pair:
    """Either side is None for a problem that only the other library has."""

    a: KernelRecord | None
    b: KernelRecord | None

    @property
    def either(self) -> KernelRecord:
        kernel = self.a or self.b
        assert kernel
        return kernel

    @property
    def gain(self) -> Gain | None:
        """A's time over B's: above 1, B is faster."""
        a, b = self.a, self.b
        return (
            Gain.of(b.seconds, a.seconds, a.spread, b.spread) if a and b and a.seconds and b.seconds else None
        )


def compare(a: Folder, b: Folder) -> list[Pair]:
    first, second = ({identity(k.problem, k.threads): k for k in each.manifest.kernels} for each in (a, b))
    pairs = [Pair(first.get(key), second.get(key)) for key in first | second]
    return sorted(pairs, key=lambda pair: (not pair.gain, pair.either.threads))


def totals(pairs: list[Pair]) -> dict[int, Total]:
    """A total for each thread count. Both sides are weighted by A's counts."""
    found = {}
    for threads in sorted({pair.either.threads for pair in pairs}):
        total = Total.of(
            (pair.either.count * (pair.b.seconds or 0), pair.gain)
            for pair in pairs
            if pair.b and pair.gain and pair.b.threads == threads
        )
        if total:
            found[threads] = total
    return found
