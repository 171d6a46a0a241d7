"""One race, between contestants that the test makes up."""

import time
from collections.abc import Iterator

import pytest

from autotune.bench import race as racing
from autotune.bench.case import Arrays, Form
from autotune.bench.peers import Peer
from autotune.bench.peers.programs import UnsupportedError
from autotune.bench.timing import Effort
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
        racing, "our_form", lambda problem, arrays, kernels: Form("tuned", lambda: arrays["b"])
    )
    monkeypatch.setattr(racing, "SMALL_FINAL", Effort(seconds=0, rounds=2))
    peers = [
        Peer("careless", "1", careless),
        Peer("versatile", "1", versatile),
        Peer("lacking", "1", lacking),
        Peer("idle", "1", lambda *_: ()),
    ]
    return racing.race(problem_from_entry({"op": "add", "shape": [16]}), 1, 1, racing.Ours(time), peers)


def test_each_peer_enters_its_fastest_correct_form(race: Race) -> None:
    entered = {name: (timing.form, timing.correct) for name, timing in race.peers.items()}
    assert entered == {"careless": ("wrong", False), "versatile": ("fast", True)}


def test_each_form_selects_its_state_before_it_runs(monkeypatch: pytest.MonkeyPatch) -> None:
    state, seen = {}, set()

    def peer(name: str) -> Peer:
        form = Form(name, lambda: seen.add((name, state["engine"])), select=lambda: state.update(engine=name))
        return Peer(name, "1", lambda *_: [form])

    monkeypatch.setattr(racing, "our_form", lambda *_: Form("tuned", list))
    monkeypatch.setattr(racing, "SMALL_FINAL", Effort(seconds=0, rounds=2))
    racing.race(problem_from_entry({"op": "add", "shape": [16]}), 1, 1, racing.Ours(time), [*map(peer, "ab")])
    assert seen == {("a", "a"), ("b", "b")}


def test_our_wrong_output_and_a_peers_error_are_recorded(race: Race) -> None:
    assert not race.we_are_correct
    assert race.failures == {"versatile": "RuntimeError: no more forms"}
