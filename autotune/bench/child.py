"""The process that races. BLAS, OpenMP and malloc read their settings at start-up, so it is a new one."""

import os
import shutil
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, TypeVar

import msgspec

from autotune.bench.model_race import ModelJob, race_model
from autotune.bench.overhead import measure_overheads
from autotune.bench.peers import load_peer
from autotune.bench.race import Ours, race
from autotune.bench.results import ModelRace, Run
from autotune.bench.startup import measure_import, measure_packing
from autotune.bench.tables import format_ratio
from autotune.errors import AutotuneError, InputError
from autotune.library import load
from autotune.machine import host
from autotune.workload import problem_from_entry

_Outcome = TypeVar("_Outcome", Run, ModelRace)
_Failure = tuple[str, bool]  # the message, and whether the input was at fault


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


def run_in_child(job: Job) -> Run:
    return _ask_child(job, Run)


def race_model_in_child(job: ModelJob) -> ModelRace:
    return _ask_child(job, ModelRace)


def _ask_child(job: Job | ModelJob, kind: type[_Outcome]) -> _Outcome:
    with TemporaryDirectory(prefix="autotune-bench-") as folder:
        mailbox = Path(folder) / "mailbox.json"  # the job on the way in, its outcome on the way out
        mailbox.write_bytes(msgspec.json.encode(job))
        command = [sys.executable, "-m", "autotune.bench", str(mailbox)]
        # What a peer prints goes to standard error, with the progress.
        status = subprocess.run(command, env=race_environment(job.threads), stdout=2, check=False).returncode
        if status != 0:
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise AutotuneError(f"the race ended early ({cause})")
        outcome: _Outcome | _Failure = msgspec.json.decode(mailbox.read_bytes(), type=kind | _Failure)
    if isinstance(outcome, tuple):
        message, is_bad_input = outcome
        raise (InputError if is_bad_input else AutotuneError)(message)
    return outcome


def race_environment(threads: int) -> dict[str, str]:
    # OPENBLAS_CORETYPE can hold NumPy to an older CPU's kernels.
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    return environment | {
        "OMP_NUM_THREADS": str(threads),
        "OPENBLAS_NUM_THREADS": str(threads),
        "MKL_NUM_THREADS": str(threads),
        "NUMEXPR_MAX_THREADS": str(threads),
        # Else a pool of compiler processes starts up in the background, while we time.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        # Idle workers spin for 2²⁵ cycles: far longer than any gap between calls, and soon waited out.
        "OPENBLAS_THREAD_TIMEOUT": "25",
        # Freed memory stays mapped, so an op that must allocate its output pays for no page faults.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    }


def serve(mailbox: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent reports an interrupt
    job: Job | ModelJob = msgspec.json.decode(mailbox.read_bytes(), type=Job | ModelJob)
    outcome: Run | ModelRace | _Failure
    try:
        outcome = _run(job, mailbox.parent) if isinstance(job, Job) else race_model(job, mailbox.parent)
    except (AutotuneError, ImportError) as error:
        outcome = str(error), isinstance(error, InputError)
    mailbox.write_bytes(msgspec.json.encode(outcome))


def _run(job: Job, scratch: Path) -> Run:
    @cache
    def library(path: str | Path, threads: int = job.threads) -> ModuleType:
        kernels = load(Path(path))
        kernels.set_num_threads(threads)
        return kernels

    tuned = library(job.library)
    # The thread count belongs to the loaded file, so another count at the same time takes a copy.
    copy = scratch / "kernels"
    shutil.copytree(job.library, copy)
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
