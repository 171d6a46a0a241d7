import itertools
import random
from pathlib import Path
from statistics import mean

import pytest

from autotune.core.machine import ISAS, Caches, Target, host
from autotune.measure.results import Failure
from autotune.search import Setup, Study, choose_variants, manifest_of, open_store, trials_of
from autotune.search.confirmation import CHOOSING_ROUNDS
from autotune.search.records import Result, Trial
from autotune.util.errors import AutotuneError
from tests.search.fakes import Blocked, FakeRunner, listed, search


def test_a_noisy_search_ends_near_the_best_and_ahead_of_random(tmp_path: Path) -> None:
    ours, randoms = [], []
    for size in range(400, 404):
        problem = Blocked(size)
        (study,) = search(tmp_path, [problem], 2.5, FakeRunner(noise=0.03, drift=0.5), seed=size)
        times = [problem.seconds(variant) for variant in study.space]
        ours.append(problem.seconds(study.winner()) / min(times))
        randoms.append(min(random.Random(size).sample(times, len(study.trials))) / min(times))
    assert max(ours) < 1.03
    assert mean(ours) < mean(randoms)


def test_a_search_starts_from_the_default_and_the_winner_of_a_similar_problem(tmp_path: Path) -> None:
    (donor,) = search(tmp_path, [Blocked(400)], 1)
    _, study = search(tmp_path, [Blocked(400), Blocked(405)], 1)
    first, second, *_ = study.trials.values()
    assert (first.variant, first.origin) == (study.space.default, "default")
    assert (second.variant, second.origin) == (donor.winner(), "similar")


@pytest.mark.parametrize("lucky_batch", range(8))
def test_one_lucky_sample_does_not_win(tmp_path: Path, lucky_batch: int) -> None:
    runner = FakeRunner()
    runner.luck = lambda variant: (
        80 / 110 if variant["name"] == "b" and runner.batches["b"] == lucky_batch else 1
    )
    (study,) = search(tmp_path, [listed(default=130, b=110, a=100)], 5, runner)
    assert study.winner() == {"name": "a"}
    best = study.best()
    assert best and (best.seconds, best.default_seconds) == pytest.approx((100e-6, 130e-6))


def test_a_gain_within_the_noise_leaves_the_default(tmp_path: Path) -> None:
    (study,) = search(tmp_path, [listed(default=100, a=99.9, b=100.1)], 5, FakeRunner(noise=0.05, drift=1))
    assert study.winner() == {"name": "default"}


class TurnsSlow(FakeRunner):
    """From the end of the rounds that choose a winner, the rival takes `later` times the default's time."""

    later = 1.7

    def time(self, problem, threads, variants, rounds):
        times = super().time(problem, threads, variants, rounds)
        if rounds == CHOOSING_ROUNDS[1]:
            self.luck = lambda variant: self.later / 0.65 if variant["name"] == "rival" else 1
        return times


@pytest.mark.parametrize(("later", "winner"), [(1.7, "default"), (1.01, "default"), (0.9, "rival")])
def test_a_winner_that_loses_its_fresh_rounds_does_not_ship(
    tmp_path: Path, later: float, winner: str
) -> None:
    runner, problem = TurnsSlow(), listed(default=100, rival=65)
    runner.later = later
    for studies in (search(tmp_path, [problem], 5, runner), search(tmp_path, [problem], 0)):
        (kernel,) = manifest_of("k", studies, host(), ISAS["avx2"], "cc").kernels
        assert kernel.variant == {"name": winner}
        assert kernel.seconds / kernel.default_seconds == pytest.approx(min(later, 1))
        assert studies[0].ranking()[0].variant == kernel.variant


@pytest.mark.parametrize("is_confirmed", [True, False])
@pytest.mark.parametrize(
    "setup", [Setup(), Setup(compiler=("newer",))], ids=["as stored", "after an upgrade"]
)
def test_a_loser_in_the_store_does_not_ship(tmp_path: Path, is_confirmed: bool, setup: Setup) -> None:
    problem = listed(default=100, rival=170)
    with open_store(tmp_path) as store:
        study = Study(store, problem, Target(ISAS["avx2"], Caches(), 1))
        study.add(Trial({"name": "default"}, "default", 100e-6))
        study.add(rival := Trial({"name": "rival"}, "random", 170e-6, ratio=0.65 if is_confirmed else 1.7))
        study.state.leader = rival
        study.state.confirmed = Result(rival.variant, 170e-6, 100e-6, 0.0, 2) if is_confirmed else None
        study.state.completed_budget = 5
        study.sync()
    with open_store(tmp_path) as store:
        study = Study(store, problem, study.target, setup)
        choose_variants([study], FakeRunner().verify)
    assert study.choice().variant == {"name": "default"}


def test_a_hopeless_candidate_is_dropped_after_screening(tmp_path: Path) -> None:
    runner = FakeRunner()
    search(tmp_path, [listed(default=5000, slow=9000, close=5100)], 5, runner)
    assert runner.batches["slow"] == 1 < runner.batches["close"]


def test_bad_candidates_are_reported_with_their_causes(tmp_path: Path) -> None:
    failures = {cause: Failure(cause, f"a {cause}") for cause in ("compile", "timeout", "wrong")}
    runner = FakeRunner(fails_to_verify=failures, fails_when_timed=lambda variant: variant["name"] == "crash")
    problem = listed(default=100, compile=1, crash=1, good=70, timeout=1, wrong=1)
    search(tmp_path, [problem], 5, runner)
    studies = search(tmp_path, [problem], 0)
    statuses = {trial.variant["name"]: trial.status for trial in trials_of(studies)}
    assert statuses == {"default": "ok", "good": "ok"} | {cause: cause for cause in (*failures, "crash")}
    (kernel,) = manifest_of("k", studies, host(), ISAS["avx2"], "cc").kernels
    assert (kernel.variant, kernel.trials, kernel.failed_trials) == ({"name": "good"}, 6, 4)


@pytest.mark.parametrize("healthy_batches", [1, 3, 10, 25, 45])
def test_a_leader_that_crashes_later_does_not_win(tmp_path: Path, healthy_batches: int) -> None:
    runner = FakeRunner()
    runner.fails_when_timed = lambda variant: (
        variant["name"] == "a" and runner.batches["a"] >= healthy_batches
    )
    (study,) = search(tmp_path, [listed(default=100, a=50, b=80, c=90, d=95, e=99, f=120)], 5, runner)
    assert study.winner() == {"name": "b"}


def test_a_broken_default_is_replaced(tmp_path: Path) -> None:
    runner = FakeRunner(fails_to_verify={"default": Failure("wrong", "off by one")})
    (study,) = search(tmp_path, [listed(default=100, a=150, b=120)], 5, runner)
    best = study.best()
    assert best and (best.winner, best.default_seconds) == ({"name": "b"}, None)


def test_a_problem_that_nothing_computes_is_an_error(tmp_path: Path) -> None:
    names = ["".join(pair) for pair in itertools.product("abcdefgh", repeat=2)]
    runner = FakeRunner(fails_to_verify=dict.fromkeys(names, Failure("wrong", "off by one")))
    (study,) = search(tmp_path, [listed(**dict.fromkeys(names, 100))], 60, runner)
    assert len(study.trials) < len(names)
    with pytest.raises(AutotuneError, match=r"default failed \(wrong\): off by one"):
        study.winner()
