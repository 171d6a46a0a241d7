"""The real tuner, held to a number of trials. Samplers get the same seeds and the same comparisons."""

import tempfile
import time
from pathlib import Path

from autotune.core.machine import Target
from autotune.core.problem import Problem
from autotune.measure import Runner
from autotune.search import SAMPLERS, Study, Tuner, open_store
from autotune.search.timer import Clock

TRIALS = 40
CONTESTANTS = tuple(name for name in SAMPLERS if name != "auto")  # which is one of the others
_AMPLE_SECONDS = 3600.0


def search(
    runner: Runner, problem: Problem, target: Target, sampler: str, seed: int, clock: Clock = time.monotonic
) -> Study:
    """A study of its own, with no other problem's winners to start from."""
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder)) as store:
        study = Study(store, problem, target)
        Tuner([study], runner, seed=seed, clock=clock, sampler=sampler, max_trials=TRIALS).run(_AMPLE_SECONDS)
    return study
