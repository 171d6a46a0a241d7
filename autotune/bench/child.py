"""Runs a race in a new process, because BLAS, OpenMP and malloc read their settings only at start-up."""

import os
import pickle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from autotune.bench.job import ModelJob, ProblemsJob
from autotune.bench.model_race import race_model
from autotune.bench.problem_races import race_problems
from autotune.util import children
from autotune.util.errors import AutotuneError, InputError


def run_in_child(job: ProblemsJob | ModelJob) -> Any:
    """Returns a Run or a ModelRace, or raises the child's error."""
    with TemporaryDirectory(prefix="autotune-bench-") as folder:
        file = Path(folder) / "job.pickle"  # the child replaces the job with its result
        file.write_bytes(pickle.dumps(job))
        environment = race_environment(job.threads) | children.import_paths()
        # What a peer prints goes to standard error, with the progress.
        with children.started(children.python("autotune.bench", file), env=environment, stdout=2) as process:
            if status := process.wait():
                raise AutotuneError(f"the race ended early ({children.ending(status)})")
        result = pickle.loads(file.read_bytes())
    if isinstance(result, AutotuneError):
        raise result
    return result


def serve(file: Path) -> None:
    job = pickle.loads(file.read_bytes())
    result: object
    try:
        result = (
            race_model(job, file.parent) if isinstance(job, ModelJob) else race_problems(job, file.parent)
        )
    except (AutotuneError, ImportError) as error:
        result = (InputError if isinstance(error, InputError) else AutotuneError)(str(error))
    file.write_bytes(pickle.dumps(result))


def race_environment(threads: int) -> dict[str, str]:
    # OPENBLAS_CORETYPE can hold NumPy to an older CPU's kernels.
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    return environment | {
        "OMP_NUM_THREADS": str(threads),
        "OPENBLAS_NUM_THREADS": str(threads),
        "MKL_NUM_THREADS": str(threads),
        "NUMEXPR_MAX_THREADS": str(threads),
        # Otherwise a pool of compiler processes starts in the background while we are timing.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        # Idle workers spin for 2²⁵ cycles, which outlasts any gap between calls and is short to wait for.
        "OPENBLAS_THREAD_TIMEOUT": "25",
        # Freed memory stays mapped, so an op that must allocate its output pays for no page faults.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    }
