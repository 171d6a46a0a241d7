"""The search on whole spaces that `python -m autotune.bench.search --record` timed on a Zen 3."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean

import pytest

from autotune.bench.search.contest import TRIALS, OurProposer, RandomProposer, search
from autotune.bench.search.exhaustive import exhaust
from autotune.core.machine import ISAS, Caches, Target
from autotune.core.space import Space
from autotune.search.records import key
from tests.search.fakes import Blocked, FakeRunner

RECORDINGS = sorted(Path(__file__).with_name("recorded").glob("*.json"))
TARGET = Target(ISAS["avx2"], Caches(), 1)


@dataclass(frozen=True)
class Recorded(Blocked):
    path: Path = Path()
    size: int = 150

    @cached_property
    def record(self):
        return json.loads(self.path.read_text())

    @cached_property
    def ratios(self):
        return dict(zip(map(key, self.space(TARGET)), self.record["ratios"], strict=True))

    def space(self, target):
        return Space(self.record["default"], self.record["products"], self.record["favourites"])

    def seconds(self, variant):
        return 1e-7 * self.ratios[key(variant)]


def regret(problem, proposer, seed):
    runner = FakeRunner(noise=0.02, drift=0.5)
    study = search(runner, problem, TARGET, proposer, seed, runner.clock)
    assert len(study.trials) == TRIALS
    return problem.ratios[key(study.winner())] / min(problem.ratios.values())


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_forty_trials_end_near_the_best_and_ahead_of_random_ones(path):
    problem = Recorded(path=path)
    ours, random = (
        mean(regret(problem, proposer, seed) for seed in range(3))
        for proposer in (OurProposer, RandomProposer)
    )
    assert ours < min(1.03, random)


def test_timing_a_whole_space_finds_its_best_through_noise():
    problem = Recorded(path=min(RECORDINGS, key=lambda path: path.stat().st_size))
    found = exhaust(FakeRunner(noise=0.05, drift=1), problem, problem.space(TARGET))
    assert found.keys() == problem.ratios.keys()
    assert problem.ratios[next(iter(found))] < 1.01 * min(problem.ratios.values())
