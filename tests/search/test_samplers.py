"""One ask-and-tell loop, with the named samplers, Optuna's others, and hand-written ones."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest
from optuna import samplers
from optuna.trial import TrialState

from autotune.core.machine import ISAS, Caches, Target
from autotune.core.space import Space, choices
from autotune.measure.results import Failure
from autotune.search import SAMPLERS, SamplerError, check_sampler
from autotune.search.records import key
from autotune.util.errors import InputError
from tests.search.fakes import Blocked, FakeRunner, listed, search

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


@dataclass(frozen=True)
class Small(Blocked):
    """Its algorithms have different parameters, and only some tiles are valid."""

    op = "small"
    size: int = 100

    def space(self, target):
        tiles = [{"mr": 2, "nv": 4}, {"mr": 4, "nv": 2}, {"mr": 8, "nv": 1}]
        direct, packed = choices(algorithm=["direct"]), choices(algorithm=["packed"], kc=(8, 16, 32))
        return Space({"algorithm": "direct", **tiles[0]}, [[*direct, tiles], [*packed, tiles]])

    def seconds(self, variant):
        return 1e-4 * (1 + 1 / variant["mr"] + 1 / variant.get("kc", 4))


class Counting(samplers.BaseSampler):
    def __init__(self):
        self.random = random.Random(0)
        self.sampled = Counter()  # by study
        self.told = []

    def infer_relative_search_space(self, study, trial):
        return {}

    def sample_relative(self, study, trial, search_space):
        self.study = study
        self.sampled[study.study_name] += 1
        return {}

    def sample_independent(self, study, trial, param_name, param_distribution):
        return self.random.choice(param_distribution.choices)

    def after_trial(self, study, trial, state, values):
        self.told.append((trial, state, values))


class Stuck(Counting):
    """The largest value of each parameter, which is no valid tile."""

    def sample_independent(self, study, trial, param_name, param_distribution):
        return param_distribution.choices[-1]


class OwnTpe(samplers.TPESampler):
    """It inherits a cache of one study's search space."""


class OwnGenetic(samplers.NSGAIISampler):
    """It inherits a cache of one study's generations too."""


class Delegating(Counting):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def infer_relative_search_space(self, study, trial):
        return self.inner.infer_relative_search_space(study, trial)

    def sample_relative(self, study, trial, search_space):
        return self.inner.sample_relative(study, trial, search_space)


SMALL_AXES = Small().space(Target(ISAS["avx2"], Caches(), 1)).axes
GENERAL = {
    **{name: lambda name=name: name for name in SAMPLERS},
    "TPESampler": lambda: samplers.TPESampler(seed=0),
    "grouped TPESampler": lambda: samplers.TPESampler(seed=0, multivariate=True, group=True),
    "NSGAIISampler": lambda: samplers.NSGAIISampler(population_size=4, seed=0),
    "BruteForceSampler": lambda: samplers.BruteForceSampler(seed=0),
    "PartialFixedSampler": lambda: samplers.PartialFixedSampler({"mr": 4}, samplers.RandomSampler(0)),
    "OwnTpe": lambda: OwnTpe(seed=0),
    "OwnGenetic": lambda: OwnGenetic(population_size=4, seed=0),
    "Delegating to TPE": lambda: Delegating(samplers.TPESampler(seed=0)),
    "Delegating to NSGA-II": lambda: Delegating(samplers.NSGAIISampler(population_size=4, seed=0)),
    "Counting": Counting,
    "Stuck": Stuck,
}
GRIDS = {
    "whole grid": lambda: samplers.GridSampler(SMALL_AXES),
    "grid that stops early": lambda: samplers.GridSampler({name: x[:1] for name, x in SMALL_AXES.items()}),
}


@pytest.mark.parametrize("name", GENERAL)
def test_only_valid_variants_are_tried_and_none_twice_even_over_two_runs(tmp_path, name):
    problems, runner = [Blocked(), Small(), Blocked(300, blocks=(64, 96))], FakeRunner(noise=0.02)
    search(tmp_path, problems, 1.5, runner, sampler=GENERAL[name]())
    first = len(runner.verified)
    studies = search(tmp_path, problems, 3, runner, sampler=GENERAL[name]())
    assert len(runner.verified) > first + 10
    for study in studies:
        tried = [variant for problem, _, variant in runner.verified if problem == study.problem]
        assert len(tried) == len(set(map(key, tried))) == len(study.trials)
        assert all(variant in study.space for variant in tried)
        assert study.is_confirmed()


@pytest.mark.parametrize("name", GENERAL | GRIDS)
def test_a_small_space_is_exhausted(tmp_path, name):
    (study,) = search(tmp_path, [Small()], 600, sampler=(GENERAL | GRIDS)[name]())
    assert study.trials.keys() == set(map(key, study.space))
    assert study.state.converged
    assert study.winner() == {"algorithm": "packed", "kc": 32, "mr": 8, "nv": 1}


def test_a_stuck_sampler_is_asked_once_a_trial_until_the_study_converges(tmp_path, monkeypatch):
    monkeypatch.setattr("autotune.search.tuner.PATIENCE", 70)
    (study,) = search(tmp_path, [Blocked()], 600, sampler=(stuck := Stuck()))
    assert study.state.converged
    assert 70 <= len(study.trials) < len(study.space)
    assert stuck.sampled[study.name] == len(study.trials) - 3  # the seeds
    assert {"sampler", "random"} <= {trial.origin for trial in study.trials.values()}


@pytest.mark.parametrize(
    ("name", "origin"),
    [
        ("auto", "neighbour"),
        ("tpe", "tpe"),
        ("random", "random"),
        ("TPESampler", "tpe"),
        ("Counting", "sampler"),
    ],
)
def test_a_trial_names_its_sampler(tmp_path, name, origin):
    search(tmp_path, [Blocked()], 1, sampler=GENERAL[name]())
    (stored,) = search(tmp_path, [Blocked()], 0)
    origins = [trial.origin for trial in stored.trials.values()]
    assert origins[:3] == ["default", "favourite", "favourite"]
    assert set(origins[3:]) == {origin}


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_seed_decides_the_trials(tmp_path, name):
    first, again, other = (
        list(search(tmp_path / folder, [Blocked()], 1, seed=seed, sampler=name)[0].trials)
        for folder, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again != other


@pytest.mark.parametrize("kind", [samplers.TPESampler, OwnTpe])
def test_an_instance_with_a_seed_repeats_its_trials(tmp_path, kind):
    sampler = kind(seed=3)
    first, again = (list(search(tmp_path / x, [Blocked()], 1, sampler=sampler)[0].trials) for x in "ab")
    assert first == again


def test_a_users_sampler_proposes_all_but_the_seeds_and_is_told_every_result(tmp_path):
    studies = search(tmp_path, [Blocked(400), Blocked(500)], 2, sampler=(counting := Counting()))
    for study in studies:
        proposed = sum(trial.origin == "sampler" for trial in study.trials.values())
        assert counting.sampled[study.name] == proposed > 10
    ratios = [trial.ratio for study in studies for trial in study.trials.values()]
    assert sorted(value for _, _, (value,) in counting.told) == sorted(ratios)
    default, _, _ = counting.told[0]
    assert default.system_attrs["fixed_params"] == default.params == studies[0].space.default


def test_a_sampler_sees_the_trials_of_earlier_runs(tmp_path):
    (before,) = search(tmp_path, [Blocked()], 1)
    (after,) = search(tmp_path, [Blocked()], 2, sampler=(counting := Counting()))
    seen = counting.study.trials
    assert after.name == before.name
    assert [key(trial.params) for trial in seen[: len(before.trials)]] == list(before.trials)
    assert [trial.state for trial in seen] == [TrialState.COMPLETE] * len(after.trials)


def test_a_candidate_that_fails_is_told_as_pruned(tmp_path):
    runner = FakeRunner(fails_to_verify={"bad": Failure("wrong", "off by one")})
    search(tmp_path, [listed(default=100, bad=1)], 5, runner, sampler=(counting := Counting()))
    assert [state for _, state, _ in counting.told] == [TrialState.COMPLETE, TrialState.PRUNED]


@pytest.mark.parametrize("calls", [0, 1, 9])
@pytest.mark.parametrize("method", ["before_trial", "sample_relative", "sample_independent", "after_trial"])
def test_a_sampler_that_raises_is_named_and_loses_nothing(tmp_path, method, calls):
    broken, runner, left = Counting(), FakeRunner(), iter(range(calls))
    original = getattr(broken, method)

    def fail_later(*arguments):
        if next(left, None) is None:
            raise OSError("no model")
        return original(*arguments)

    setattr(broken, method, fail_later)
    message = "sampler Counting failed on blocked 400, 1 thread: OSError: no model"
    with pytest.raises(SamplerError, match=message) as raised:
        search(tmp_path, [Blocked()], 2, runner, sampler=broken)
    assert isinstance(raised.value.__cause__, OSError)
    (kept,) = search(tmp_path, [Blocked()], 0)
    assert kept.trials.keys() == {key(variant) for _, _, variant in runner.verified}
    assert kept.is_confirmed() == bool(kept.trials)
    (resumed,) = search(tmp_path, [Blocked()], 2)
    assert resumed.trials.keys() > kept.trials.keys()


def test_a_value_that_is_not_a_choice_is_an_error(tmp_path):
    sampler = Counting()
    sampler.sample_independent = lambda *arguments: 999
    with pytest.raises(SamplerError, match=r"Counting failed .*999"):
        search(tmp_path, [Blocked()], 1, sampler=sampler)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("TPE", "unknown sampler 'TPE'; choose one of auto, local, tpe, random"),
        (None, "unknown sampler None"),
        (["tpe"], r"unknown sampler \['tpe'\]"),
        (samplers.TPESampler, r"an instance, such as TPESampler\(\)"),
    ],
)
def test_what_is_no_sampler_is_refused(tmp_path, value, message):
    with pytest.raises(InputError, match=message):
        check_sampler(value)
    with pytest.raises(InputError, match=message):
        search(tmp_path, [Blocked()], 1, sampler=value)
