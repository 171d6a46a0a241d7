"""The races of a library's problems at one thread count, and the costs that are no kernel's."""

import shutil
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from autotune.bench.overhead import measure_overheads
from autotune.bench.peers import load_peer
from autotune.bench.race import Ours, race
from autotune.bench.startup import measure_import, measure_packing
from autotune.bench.tables import format_ratio
from autotune.core.bench_results import Run
from autotune.core.machine import host
from autotune.library import load
from autotune.workload import problem_from_entry


class Task(msgspec.Struct, frozen=True):
    problem: dict[str, Any]  # a workload entry
    count: int
    holdout: str | None  # the path of a library without its winner
    float32_model: list[tuple[dict[str, Any], int]] = []  # entries and their calls, for an 8-bit problem
    folder: str = "."  # from which a user's op is found


class Job(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    library: str
    threads: int
    peers: list[str]
    tasks: list[Task]
    costs: bool


def race_problems(job: Job, scratch: Path) -> Run:
    @cache
    def library(path: str | Path, threads: int = job.threads) -> ModuleType:
        kernels = load(Path(path))
        kernels.set_num_threads(threads)
        return kernels

    tuned = library(job.library)
    # The thread count belongs to the loaded file, so another count at the same time takes a copy.
    copy = shutil.copytree(Path(job.library), scratch / "kernels", symlinks=True)
    one_thread = library(copy, 1) if job.threads > 1 else None
    peers = [load_peer(name) for name in job.peers]
    races = []
    for number, task in enumerate(job.tasks, start=1):
        problem = problem_from_entry(task.problem, Path(task.folder))
        # Before the race, so that a crash leaves the problem's name on the screen.
        print(f"[{number}/{len(job.tasks)}] {problem.label()}: ", end="", file=sys.stderr, flush=True)
        ours = Ours(tuned, library(task.holdout) if task.holdout else None, one_thread)
        model = {problem_from_entry(entry): calls for entry, calls in task.float32_model}
        races.append(race(problem, task.count, job.threads, ours, peers, model))
        print(format_ratio(races[-1].ratio), file=sys.stderr)
    costs = []
    if job.costs:
        counts = {problem_from_entry(task.problem, Path(task.folder)): task.count for task in job.tasks}
        costs += measure_overheads(tuned, job.peers)
        costs += measure_packing(counts, tuned, job.peers, job.threads)
        costs.append(measure_import(copy))
    return Run(
        threads=job.threads,
        cpu=host().cpu,
        versions={peer.name: peer.version for peer in peers},
        races=races,
        costs=costs,
    )
