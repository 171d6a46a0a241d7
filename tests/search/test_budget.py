from pathlib import Path

import pytest

from tests.search.fakes import Blocked, FakeRunner, listed, search

PAIR = [Blocked(600), Blocked(701)]


def test_a_thin_budget_gives_everyone_seeds_and_a_confirmation(tmp_path: Path) -> None:
    problems = [Blocked(size) for size in (*range(500, 512), 1024, 2100)]  # the last takes 200 ms a call
    runner = FakeRunner(noise=0.03, drift=0.2, compile_seconds=0.5)
    studies = search(tmp_path, problems, 36, runner, threads=(1, 2))
    assert 33 < runner.now < 36.5
    for study in studies:
        assert study.is_confirmed()
        assert [trial.origin for trial in study.trials.values()].count("favourite") >= 1


def test_what_the_budget_cannot_reach_keeps_its_default(
    tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    runner = FakeRunner()
    small, huge = search(tmp_path, [Blocked(600), Blocked(8000)], 1, runner)
    assert runner.now < 1.05
    assert small.is_confirmed()
    assert (huge.best(), huge.winner()) == (None, huge.space.default)
    assert "did not reach 1 of 2" in caplog.text


def test_time_goes_where_the_calls_are(tmp_path: Path) -> None:
    rare, common = search(tmp_path, {Blocked(600): 1, Blocked(605): 100}, 6)
    assert common.state.spent > 2 * rare.state.spent


@pytest.mark.parametrize("sampler", ["local", "tpe", "random"])
def test_compiles_take_no_more_than_their_share(tmp_path: Path, sampler: str) -> None:
    runner = FakeRunner(noise=0.02, compile_seconds=0.5)
    (study,) = search(tmp_path, [Blocked(800)], 8, runner, sampler=sampler)
    assert len(runner.compiled) > 3
    assert len(study.trials) > 4 * len(runner.compiled)


@pytest.mark.parametrize("budget", [2, 1, 0])
def test_the_same_or_a_smaller_budget_measures_nothing(tmp_path: Path, budget: float) -> None:
    before = search(tmp_path, PAIR, 2)
    runner = FakeRunner()
    after = search(tmp_path, PAIR, budget, runner)
    assert runner.now == 0
    assert [study.best() for study in after] == [study.best() for study in before]


def test_a_larger_budget_spends_the_difference(tmp_path: Path) -> None:
    before = search(tmp_path, PAIR, 2)
    runner = FakeRunner()
    after = search(tmp_path, PAIR, 5, runner)
    assert 2.5 < runner.now < 3.5
    assert all(old.trials.keys() < new.trials.keys() for old, new in zip(before, after, strict=True))


def test_a_converged_problem_is_finished_for_any_budget(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("autotune.search.tuner.PATIENCE", 20)
    problems = [listed(default=100, a=90), Blocked(100)]
    first = FakeRunner()
    search(tmp_path, problems, 600, first)
    again = FakeRunner()
    search(tmp_path, problems, 6000, again)
    assert (first.now < 30, again.now) == (True, 0)


def test_an_added_problem_is_tuned_alone_and_for_its_share(tmp_path: Path) -> None:
    search(tmp_path, PAIR, 3)
    runner = FakeRunner()
    *_, added = search(tmp_path, [*PAIR, Blocked(650)], 3, runner)
    assert {problem for problem, _, _ in runner.verified} == {Blocked(650)}
    assert added.is_confirmed()
    assert runner.now < 1.5


@pytest.mark.parametrize("moment", [0.05, 0.4, 1.7])
def test_an_interrupted_run_goes_on_with_the_time_that_is_left(tmp_path: Path, moment: float) -> None:
    with pytest.raises(KeyboardInterrupt):
        search(tmp_path, PAIR, 3, FakeRunner(interrupt_at=moment))
    kept = search(tmp_path, PAIR, 0)
    runner = FakeRunner()
    studies = search(tmp_path, PAIR, 3, runner)
    assert moment + runner.now == pytest.approx(3, abs=0.6)
    for old, new in zip(kept, studies, strict=True):
        assert old.trials.items() <= new.trials.items()
        assert new.is_confirmed()
