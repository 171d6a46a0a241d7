"""All the winners of a model's layer use one packing. Here a variant's first letter names its packing."""

from dataclasses import dataclass

import pytest

from autotune.core.machine import ISAS, Caches, Target, host
from autotune.measure import Failure
from autotune.search import Setup, Study, choose_variants, manifest_of, open_store
from autotune.search.records import Trial
from tests.search.fakes import Blocked, FakeRunner, Listed, search


@dataclass(frozen=True)
class Packed(Listed):
    times: tuple = tuple((name, 1.0) for name in ("d", "d2", "p", "p2", "q", "raw"))

    def packing(self, variant):
        return "" if variant["name"] == "raw" else variant["name"][0]


def store_trials(folder, *tables):
    """Each table holds the times on one more thread than the last, and begins with the default's."""
    with open_store(folder) as store:
        for threads, times in enumerate(tables, 1):
            study = Study(store, Packed(), Target(ISAS["avx2"], Caches(), threads))
            for name, time in times.items():
                study.add(Trial({"name": name}, "random", time, ratio=time / times["d"]))
            study.state.leader = next(iter(study.ranking()), None)
            study.sync()


def shipped(folder, is_model=True, **options):
    studies = search(folder, [Packed()], 0, threads=(1, 2), is_model=is_model, **options)
    kernels = manifest_of("k", studies, host(), ISAS["avx2"], "cc").kernels
    return [(kernel.variant["name"], kernel.seconds and round(kernel.seconds)) for kernel in kernels]


CASES = {
    "the least total": (
        {"d": 100, "p": 60, "q": 90},
        {"d": 50, "p": 44, "p2": 42, "q": 30},
        [("p", 60), ("p2", 42)],
    ),
    "no trial, no vouching": ({"d": 100, "p": 60, "d2": 90}, {"d": 50, "q": 30}, [("d2", 90), ("d", 50)]),
    "a study without trials": ({"d": 100, "p": 60}, {}, [("d", 100), ("d", None)]),
    "matching costs too much": ({"d": 100, "p": 95}, {"d": 50, "d2": 40, "p": 49}, [("d", 100), ("d2", 40)]),
    "matching pays": ({"d": 100, "p": 60}, {"d": 50, "d2": 40, "p": 45}, [("p", 60), ("p", 45)]),
    "a loser does not match": ({"d": 100, "p": 60}, {"d": 50, "p": 55}, [("d", 100), ("d", 50)]),
    "packing nothing suits all": (
        {"d": 100, "p": 60},
        {"d": 50, "q": 30, "raw": 40},
        [("p", 60), ("raw", 40)],
    ),
}


@pytest.mark.parametrize(("one", "two", "expected"), CASES.values(), ids=CASES)
def test_a_layer_ships_the_packing_with_the_least_total_time(tmp_path, one, two, expected):
    store_trials(tmp_path, one, two)
    assert shipped(tmp_path) == expected
    upgraded = shipped(tmp_path, setup=Setup(compiler=("newer",)))
    assert upgraded == [(name, None) for name, _ in expected]


def test_outside_a_model_each_study_ships_its_winner(tmp_path):
    store_trials(tmp_path, *CASES["the least total"][:2])
    assert shipped(tmp_path, is_model=False) == [("p", 60), ("q", 30)]


def test_an_old_variant_that_fails_takes_its_packing_with_it(tmp_path):
    store_trials(tmp_path, *CASES["the least total"][:2])
    runner = FakeRunner(fails_to_verify={"p2": Failure("crash", "SIGSEGV")})
    assert shipped(tmp_path, runner=runner, setup=Setup(compiler=("newer",))) == [("d", None), ("d", None)]


def test_a_studys_count_weighs_its_time(tmp_path):
    store_trials(tmp_path, *CASES["the least total"][:2])
    with open_store(tmp_path) as store:
        targets = [Target(ISAS["avx2"], Caches(), threads) for threads in (1, 2)]
        studies = [Study(store, Packed(), each, count=each.threads**2, layer="fc") for each in targets]
        choose_variants(studies, None)
    assert [study.choice().variant["name"] for study in studies] == ["q", "q"]


@dataclass(frozen=True)
class Panels(Blocked):
    def packing(self, variant):
        return f"{variant['nv']} vectors"


class WiderOnTwoThreads(FakeRunner):
    def time(self, problem, threads, variants, rounds):
        self.luck = lambda variant: 0.7 if variant["nv"] == 2 + threads else 1
        return super().time(problem, threads, variants, rounds)


def test_the_search_tries_each_winner_on_the_other_thread_count(tmp_path):
    runner = WiderOnTwoThreads()
    one, two = studies = search(tmp_path, [Panels(600)], 3, runner, threads=(1, 2), is_model=True)
    assert (one.winner()["nv"], two.winner()["nv"]) == (3, 4)
    for study, other in (studies, studies[::-1]):
        assert other.winner() in [trial.variant for trial in study.trials.values()]
        assert study.is_confirmed()
    assert one.choice().variant["nv"] == two.choice().variant["nv"] == 3
    assert runner.now < 3.05

    again = FakeRunner()
    repeated = search(tmp_path, [Panels(600)], 3, again, threads=(1, 2), is_model=True)
    assert (again.now, [study.choice() for study in repeated]) == (0, [one.choice(), two.choice()])
