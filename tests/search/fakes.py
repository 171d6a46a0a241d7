"""A made-up op with a known landscape, and a runner that replays its timings on a fake clock."""

import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autotune.core.machine import ISAS, Caches, Isa, Target
from autotune.core.space import Space, Variant, choices
from autotune.core.unit import Unit
from autotune.measure.results import CandidateError, Failure, Peaks
from autotune.search import Study, Tuner, choose_variants, open_store, recover_winners

PEAK_FLOPS = 1e11


@dataclass(frozen=True)
class Blocked:
    """The part of a Problem that the search sees, shaped like a GEMM's."""

    size: int = 400
    blocks: tuple[int, ...] = (32, 64, 128, 256, 512)
    op = "blocked"
    arithmetic = "float32"
    is_proven = True

    def space(self, target: Target) -> Space:
        tiles = [{"mr": mr, "nv": nv} for mr in range(1, 15) for nv in range(1, 5) if (mr + 1) * nv < 32]
        free = choices(kc=self.blocks, mc=(24, 48, 96, 192), unroll=(1, 2, 4), pack=(False, True))
        default = {"mr": 6, "nv": 2, "kc": 64, "mc": 48, "unroll": 1, "pack": False}
        return Space(default, [[tiles, *free]], favourites=[{"mr": 14, "nv": 2}, {"mr": 6, "nv": 4}])

    def seconds(self, variant: Any) -> float:
        best_mr = 4 + self.size % 5
        losses = (
            0.30 * math.log2(variant["mr"] / best_mr) ** 2,
            0.15 * math.log2(variant["nv"] / 3) ** 2,
            0.03 * math.log2(variant["kc"] * variant["nv"] / 768) ** 2,
            0.02 * abs(math.log2(variant["mc"] / 96)),
            0.02 * (variant["unroll"] != 2),
            0.06 * (variant["pack"] != (variant["kc"] >= 128)),
        )
        return self.flops() / PEAK_FLOPS * (1.1 + sum(losses))

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        code = "_".join(str(variant.get(name)) for name in ("mr", "nv", "unroll"))
        return Unit("blocked.c.j2", code, "blocked_kernel", isa.widths[0])

    def distance(self, other: Any) -> float:
        return abs(math.log2(self.size / other.size)) if self.op == other.op else math.inf

    def entry(self) -> dict[str, Any]:
        return {"op": self.op, "size": self.size}

    def fingerprint(self) -> str:
        return ""

    def plan_files(self, variant: Variant) -> Sequence[str]:
        return ()

    def packing(self, variant: Variant) -> str:
        return ""

    def label(self) -> str:
        return f"{self.op} {self.size}"

    def describe(self, variant: Variant) -> str:
        return " ".join(map(str, variant.values()))

    def tile(self, variant: Variant) -> str:
        return f"{variant.get('mr')}×{variant.get('nv')}"

    def flops(self) -> int:
        return 2 * self.size**3

    def bytes(self) -> int:
        return 12 * self.size**2

    moved_bytes = bytes


@dataclass(frozen=True)
class Listed(Blocked):
    """Variants with a name and a time each. The first is the default."""

    times: tuple[tuple[str, float], ...] = ()
    size: int = 100

    def space(self, target: Target) -> Space:
        names = [name for name, _ in self.times]
        return Space({"name": names[0]}, [choices(name=names)])

    def seconds(self, variant: Any) -> float:
        return dict(self.times)[variant["name"]]


def listed(**microseconds: float) -> Listed:
    return Listed(times=tuple((name, time * 1e-6) for name, time in microseconds.items()))


@dataclass
class FakeRunner:
    noise: float = 0.0  # of each batch
    drift: float = 0.0  # of the machine's speed, from round to round
    compile_seconds: float = 0.0
    fails_to_verify: Mapping[str, Failure] = field(default_factory=dict)  # by the variant's name
    fails_when_timed: Callable[[Variant], bool] = lambda variant: False
    luck: Callable[[Variant], float] = lambda variant: 1.0
    interrupt_at: float = math.inf
    contended: bool = False

    def __post_init__(self) -> None:
        self.now = 0.0
        self.verified: list[tuple[Any, int, Variant]] = []
        self.batches: Counter[Any] = Counter()  # by the variant's name
        self.compiled: set[str] = set()
        self._loaded = None
        self._random = random.Random(1)

    def clock(self) -> float:
        return self.now

    def has_contention(self) -> bool:
        return self.contended

    def peaks(self, threads: int) -> Peaks:
        return Peaks(PEAK_FLOPS * threads, {"l1": 1e11, "memory": 2e10}, {"l1": 32 << 10})

    def verify(self, problem: Any, threads: int, variant: Variant) -> Failure | None:
        self.verified.append((problem, threads, variant))
        if (symbol := problem.unit(variant, ISAS["avx2"]).symbol) not in self.compiled:
            self.compiled.add(symbol)
            self._pass(self.compile_seconds)
        self._load(problem)
        self._pass(0.005 + problem.seconds(variant) / threads)
        return self.fails_to_verify.get(str(variant.get("name")))

    def time(self, problem: Any, threads: int, variants: Sequence[Variant], rounds: int) -> list[list[float]]:
        self._load(problem)
        rows: list[list[float]] = [[] for _ in variants]
        for _ in range(rounds):
            slowdown = 1 + self.drift * self._random.random()
            for row, variant in zip(rows, variants, strict=True):
                if self.fails_when_timed(variant):
                    raise CandidateError(Failure("crash", "SIGSEGV"))
                jitter = 1 + abs(self._random.gauss(0, self.noise))
                row.append(problem.seconds(variant) / threads * slowdown * jitter * self.luck(variant))
                self.batches[variant.get("name")] += 1
                self._pass(max(row[-1], 1e-3))
        return rows

    def _load(self, problem: Any) -> None:
        if problem != self._loaded:
            self._loaded = problem
            self._pass(0.01 + 5 * problem.flops() / PEAK_FLOPS)

    def _pass(self, seconds: float) -> None:
        self.now += seconds
        if self.now > self.interrupt_at:
            raise KeyboardInterrupt


def search(
    folder: Path,
    problems: Sequence[Any] | Mapping[Any, int],
    budget: float,
    runner: FakeRunner | None = None,
    *,
    threads: Sequence[int] = (1,),
    seed: int = 0,
    sampler: Any = "auto",
    url: str | None = None,
    isa: str = "avx2",
    is_model: bool = False,
    can_run: bool = True,
    library: Path | None = None,
    **options: Any,
) -> list[Study]:
    """One run of the tuner on the store in `folder`, and the choice of what ships."""
    runner = runner or FakeRunner()
    with open_store(folder, url) as store:
        studies = [
            Study(store, problem, target, count=count, layer=problem if is_model else None, **options)
            for problem, count in Counter(problems).items()
            for target in (Target(ISAS[isa], Caches(), thread_count) for thread_count in threads)
        ]
        if library:
            recover_winners(library, store, studies)
        Tuner(studies, runner, seed=seed, clock=runner.clock, sampler=sampler).run(budget)
        choose_variants(studies, runner.verify if can_run else None)
    return studies
