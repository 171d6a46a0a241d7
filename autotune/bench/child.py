"""The process that races. BLAS, OpenMP and malloc read their settings at start-up, so it is a new one."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import msgspec

from autotune.bench.model_race import ModelJob, race_model
from autotune.bench.problem_races import Job, race_problems
from autotune.core.bench_results import ModelRace, Run
from autotune.util import children
from autotune.util.errors import AutotuneError, InputError

_Outcome = TypeVar("_Outcome", Run, ModelRace)
_Failure = tuple[str, bool]  # the message, and whether the input was at fault


def run_in_child(job: Job) -> Run:
    return _ask_child(job, Run)


def race_model_in_child(job: ModelJob) -> ModelRace:
    return _ask_child(job, ModelRace)


def _ask_child(job: Job | ModelJob, kind: type[_Outcome]) -> _Outcome:
    with TemporaryDirectory(prefix="autotune-bench-") as folder:
        mailbox = Path(folder) / "mailbox.json"  # the job on the way in, its outcome on the way out
        mailbox.write_bytes(msgspec.json.encode(job))
        command = children.python("autotune.bench", mailbox)
        environment = race_environment(job.threads) | children.import_paths()
        # What a peer prints goes to standard error, with the progress.
        with children.started(command, env=environment, stdout=2) as process:
            if status := process.wait():
                raise AutotuneError(f"the race ended early ({children.ending(status)})")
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
    job: Job | ModelJob = msgspec.json.decode(mailbox.read_bytes(), type=Job | ModelJob)
    scratch = mailbox.parent
    outcome: Run | ModelRace | _Failure
    try:
        outcome = race_problems(job, scratch) if isinstance(job, Job) else race_model(job, scratch)
    except (AutotuneError, ImportError) as error:
        outcome = str(error), isinstance(error, InputError)
    mailbox.write_bytes(msgspec.json.encode(outcome))
