"""One race, between libraries that the test makes up."""

import time
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
import pytest

from autotune.bench import race as racing
from autotune.bench.case import Arrays, Form, UnsupportedError
from autotune.bench.peers import Peer
from autotune.bench.timing import Effort, Samples
from autotune.core.bench_results import Race
from autotune.ops import Problem
from autotune.workload import problem_from_entry


@pytest.fixture
def race(monkeypatch: pytest.MonkeyPatch) -> Race:
    def careless(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
        yield Form("wrong", lambda: arrays["a"])

    def versatile(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
        total = arrays["a"] + arrays["b"]
        yield Form("slow", lambda: time.sleep(0.01), lambda _: total)
        yield Form("wrong", lambda: arrays["a"])
        yield Form("fast", lambda: total)
        raise RuntimeError("no more\nforms")

    def lacking(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
        raise UnsupportedError(problem.op)

    monkeypatch.setattr(
        racing, "our_form", lambda problem, arrays, out, kernels: Form("tuned", lambda: arrays["b"])
    )
    monkeypatch.setattr(racing, "SMALL_EFFORTS", [Effort(seconds=0, rounds=2)] * 2)
    peers = [
        Peer("careless", "1", careless),
        Peer("versatile", "1", versatile),
        Peer("lacking", "1", lacking),
        Peer("idle", "1", lambda *_: ()),
    ]
    return racing.race(problem_from_entry({"op": "add", "shape": [16]}), 1, 1, racing.Libraries(time), peers)


def test_each_peer_enters_its_fastest_correct_form(race: Race) -> None:
    entered = {name: (timing.form, timing.correct) for name, timing in race.peers.items()}
    assert entered == {"careless": ("wrong", False), "versatile": ("fast", True)}


def test_each_form_selects_its_state_before_it_runs(monkeypatch: pytest.MonkeyPatch) -> None:
    state, seen = {}, set()

    def peer(name: str) -> Peer:
        form = Form(name, lambda: seen.add((name, state["engine"])), select=lambda: state.update(engine=name))
        return Peer(name, "1", lambda *_: [form])

    monkeypatch.setattr(racing, "our_form", lambda *_: Form("tuned", list))
    monkeypatch.setattr(racing, "SMALL_EFFORTS", [Effort(seconds=0, rounds=2)] * 2)
    racing.race(
        problem_from_entry({"op": "add", "shape": [16]}), 1, 1, racing.Libraries(time), [*map(peer, "ab")]
    )
    assert seen == {("a", "a"), ("b", "b")}


def test_our_wrong_output_and_a_peers_error_are_recorded(race: Race) -> None:
    assert not race.we_are_correct
    assert race.failures == {"versatile": "RuntimeError: no more forms"}


def made_up_library(seconds: float, log: list[tuple[float, int]], function=np.add) -> SimpleNamespace:
    """It has only `add`, and logs each binding with the address of its output."""

    def bind(a, b, out):
        def call():
            return function(a, b, out=out)

        call.source, call.seconds = "tuned", seconds
        log.append((seconds, out.ctypes.data))
        return call

    return SimpleNamespace(add=SimpleNamespace(bind=bind))


def race_against(monkeypatch: pytest.MonkeyPatch, ours: SimpleNamespace, **others: racing.Other) -> Race:
    def interleave(timers, effort, threads):
        return [Samples([[timer.__self__.call.seconds]] * 2) for timer in timers]

    monkeypatch.setattr(racing, "interleave", interleave)
    problem = problem_from_entry({"op": "add", "shape": [16]})
    return racing.race(problem, 1, 1, racing.Libraries(ours, others=others), [])


def test_two_libraries_share_their_arrays_in_a_balanced_order(monkeypatch: pytest.MonkeyPatch) -> None:
    log: list[tuple[float, int]] = []
    race = race_against(monkeypatch, made_up_library(1, log), old=racing.Other(made_up_library(3, log), ()))
    assert [seconds for seconds, _ in log] == [1, 3, 3, 1, 3, 1, 1, 3]
    assert len({address for _, address in log}) == 1
    assert race.libraries["old"].ratio == pytest.approx(3)
    assert not race.peers


def test_another_library_is_left_out_unless_it_computes_the_same(monkeypatch: pytest.MonkeyPatch) -> None:
    race = race_against(
        monkeypatch,
        made_up_library(1, []),
        lacking=racing.Other(SimpleNamespace(), ()),
        hiding=racing.Other(made_up_library(1, []), {"add"}),
        keeping=racing.Other(SimpleNamespace(builtin=made_up_library(1, [])), {"add"}),
        idle=racing.Other(made_up_library(1, [], lambda a, b, out: out), ()),
    )
    assert (list(race.libraries), list(race.failures)) == (["keeping"], ["idle"])
    assert race.we_are_correct
