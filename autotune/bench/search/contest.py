"""The real tuner, held to a number of trials, with its own proposals or with random ones."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from autotune.core.machine import Target
from autotune.core.problem import Problem
from autotune.core.space import Variant
from autotune.measure import Runner
from autotune.search import Study, Tuner, open_store
from autotune.search.proposals import Candidate, Proposer
from autotune.search.timer import Clock

TRIALS = 40
_AMPLE_SECONDS = 3600.0


class OurProposer(Proposer):
    def explore(self, is_affordable: Callable[[Variant], bool]) -> Iterator[Candidate]:
        candidates = super().explore(is_affordable)
        while len(self._taken) < TRIALS and (candidate := next(candidates, None)):
            yield candidate


class RandomProposer(OurProposer):
    """It gets the default too, and the same comparisons, so only the choice of variants differs."""

    def seeds(self) -> Iterator[Candidate]:
        if not self._taken:
            yield self._take(Candidate(self._study.space.default, "default"))

    def _ideas(self, turn: int) -> Iterator[Candidate]:
        for _ in range(TRIALS):
            yield Candidate(self._study.space.sample(self._random), "random")


def search(
    runner: Runner,
    problem: Problem,
    target: Target,
    proposer: type[Proposer],
    seed: int,
    clock: Clock = time.monotonic,
) -> Study:
    """A study of its own, with no other problem's winners to start from."""
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder)) as store:
        study = Study(store, problem, target)
        Tuner([study], runner, seed=seed, clock=clock, proposer=proposer).run(_AMPLE_SECONDS)
    return study
