"""`make bench-search`. docs/performance.md gives the method."""

import itertools
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Annotated

import typer
from rich.table import Table

from autotune.bench.search.contest import CONTESTANTS, TRIALS, search
from autotune.bench.search.exhaustive import compare, exhaust, save
from autotune.bench.search.neighbour import busy_neighbour, one_core
from autotune.codegen import Compiler
from autotune.core.machine import Target, host
from autotune.core.problem import Problem
from autotune.core.space import Variant
from autotune.measure import ProcessRunner, Runner
from autotune.search.records import key
from autotune.search.samplers import AUTO
from autotune.util.console import plain_console
from autotune.workload import read_workload
from autotune.workload.names import name_from_stem

PROBLEMS = Path(__file__).with_name("problems.toml")
NEAR = 1.03
_FASTEST = 5  # from the top of the whole space
_JUDGING_ROUNDS = 101
_NOISY_SEEDS = 2


@dataclass(frozen=True)
class Outcome:
    """The winners' times, for each seed, over the best of the space; all from the same quiet rounds."""

    label: str
    variants: int
    default: float
    samplers: dict[str, list[float]]
    noisy: list[float]


def main(
    workload: Annotated[Path, typer.Argument()] = PROBLEMS,
    seeds: Annotated[int, typer.Option(min=1)] = 5,
    record: Annotated[Path | None, typer.Option(help="A folder for the timings of each whole space.")] = None,
) -> None:
    machine = host()
    target = Target(machine.isas[-1], machine.caches, 1)
    problems, outcomes = list(read_workload(workload).counts), []
    with one_core(), ProcessRunner(Compiler.find(), target.isa) as runner:
        for problem in problems:
            print(f"{problem.label()}: {len(problem.space(target)):,} variants", file=sys.stderr)
            outcomes.append(_outcome(runner, problem, target, seeds, record))
    _print(outcomes)
    if machine.cores > 1:
        with ProcessRunner(Compiler.find(), target.isa) as runner:
            threaded = replace(target, threads=machine.cores)
            slowest = max(_slowest_noisy_winner(runner, problem, threaded) for problem in problems)
        print(f"On {threaded.threads} threads, with the neighbour on one of their cores: {slowest:.3f}")


def _outcome(runner: Runner, problem: Problem, target: Target, seeds: int, record: Path | None) -> Outcome:
    space = problem.space(target)
    whole = exhaust(runner, problem, space)
    if record:
        record.mkdir(parents=True, exist_ok=True)
        save(record / f"{name_from_stem(problem.label().replace('×', 'x'))}.json", space, whole)
    fastest = [dict(name) for name in whole][:_FASTEST]
    winners = {
        sampler: [search(runner, problem, target, sampler, seed).winner() for seed in range(seeds)]
        for sampler in CONTESTANTS
    }
    noisy = _noisy_winners(runner, problem, target)
    finalists = [*fastest, *itertools.chain(*winners.values()), *noisy]
    ratios = compare(runner, problem, space.default, finalists, _JUDGING_ROUNDS)
    best = min(ratios.values())

    def regrets(variants: list[Variant]) -> list[float]:
        return [ratios[key(variant)] / best for variant in variants]

    samplers = {sampler: regrets(found) for sampler, found in winners.items()}
    return Outcome(problem.label(), len(space), 1 / best, samplers, regrets(noisy))


def _noisy_winners(runner: Runner, problem: Problem, target: Target) -> list[Variant]:
    with busy_neighbour():
        return [search(runner, problem, target, "auto", seed).winner() for seed in range(_NOISY_SEEDS)]


def _slowest_noisy_winner(runner: Runner, problem: Problem, target: Target) -> float:
    winners = _noisy_winners(runner, problem, target)
    ratios = compare(runner, problem, problem.default(target), winners, _JUDGING_ROUNDS, target.threads)
    return max(ratios[key(winner)] for winner in winners)


def _print(outcomes: list[Outcome]) -> None:
    problems = Table("problem", "variants", "default", *CONTESTANTS, "auto's gain", "in noise", box=None)
    for each in outcomes:
        figures = (each.default, *(mean(each.samplers[sampler]) for sampler in CONTESTANTS))
        gains = (each.default / mean(each.samplers[AUTO]), each.default / max(each.noisy))
        problems.add_row(each.label, f"{each.variants:,}", *(f"{x:.3f}" for x in (*figures, *gains)))
    print(f"Times over the best of the whole space, after {TRIALS} trials; gains over the default")
    plain_console().print(problems)

    samplers = Table("sampler", "mean", "worst", "near: problems", "near: searches", "gain", box=None)
    means = {}
    for sampler in CONTESTANTS:
        runs = [regret for each in outcomes for regret in each.samplers[sampler]]
        means[sampler] = mean(runs)
        samplers.add_row(
            sampler,
            f"{mean(runs):.3f}",
            f"{max(runs):.3f}",
            f"{sum(mean(each.samplers[sampler]) <= NEAR for each in outcomes)} of {len(outcomes)}",
            f"{sum(regret <= NEAR for regret in runs)} of {len(runs)}",
            f"{geometric_mean(each.default / mean(each.samplers[sampler]) for each in outcomes):.3f}",
        )
    print(f"\nOver all problems; near is within {NEAR - 1:.0%} of the best, for a problem by its mean")
    plain_console().print(samplers)
    print(f"\nThe best sampler is {min(means, key=means.__getitem__)}, and auto is {AUTO}")
    slowest = max(max(each.noisy) / each.default for each in outcomes)
    print(f"Beside a busy neighbour, the worst winner takes {slowest:.3f} of its default's time")


if __name__ == "__main__":
    typer.run(main)
