"""One problem's race: a heat picks each peer's fastest form, then all meet in the final."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from timeit import Timer
from types import ModuleType

from autotune.bench.case import Case, Form, Verdict
from autotune.bench.groups import groups_of, races_one_thread
from autotune.bench.integer_case import IntegerCase
from autotune.bench.integers import Steps, in_direct_float32, is_8_bit
from autotune.bench.ours import our_form
from autotune.bench.peers import Peer, describe_failure
from autotune.bench.peers.programs import UnsupportedError
from autotune.bench.timing import Effort, interleave
from autotune.core.bench_results import Race, Step, Timing
from autotune.ops import Problem

HEAT = Effort(seconds=0.1, rounds=3)
FINAL = Effort(seconds=0.7, rounds=7)
# A small problem's turn is three samples of many calls each, so a few rounds are enough.
SMALL_HEAT = Effort(seconds=0, rounds=3)
SMALL_FINAL = Effort(seconds=0.25, rounds=7)
SMALL_FLOPS = 10**7
SMALL_BYTES = 16 << 20


@dataclass(frozen=True)
class Ours:
    tuned: ModuleType
    untuned: ModuleType | None = None  # without the problem's winner
    one_thread: ModuleType | None = None


@dataclass(frozen=True)
class _Entrant:
    form: Form
    verdict: Verdict

    def timer(self) -> Callable[[int], float]:
        timeit = Timer(self.form.call).timeit

        def time_calls(calls: int) -> float:
            self.form.select()
            return timeit(calls)

        return time_calls


def race(
    problem: Problem, count: int, threads: int, ours: Ours, peers: Sequence[Peer], model: Steps | None = None
) -> Race:
    """`model` is what a float32 model runs in the place of an 8-bit problem."""
    is_small = problem.flops() <= SMALL_FLOPS and problem.bytes() <= SMALL_BYTES
    heat, final = (SMALL_HEAT, SMALL_FINAL) if is_small else (HEAT, FINAL)
    case = IntegerCase.of(problem) if is_8_bit(problem) else Case.of(problem)
    libraries = {
        "ours": ours.tuned,
        "untuned": ours.untuned,
        "one_thread": ours.one_thread if races_one_thread(problem) else None,
    }
    entrants: dict[str | Problem, _Entrant] = {
        name: _enter_ours(problem, case, kernels)
        for name, kernels in libraries.items()
        if kernels is not None
    }
    direct, model = in_direct_float32(problem), model or {}
    for twin in dict.fromkeys(filter(None, (direct, *model))):
        entrants[twin] = _enter_ours(twin, Case.of(twin), ours.tuned)
    failures = {}
    for peer in peers:
        forms = []
        try:
            for form in peer.forms(problem, case.arrays, threads):
                forms.append(_Entrant(form, case.judge_peer(form)))
        except UnsupportedError:
            pass
        except Exception as error:  # each peer has its own; the others can still race
            failures[peer.name] = describe_failure(error)
        if forms:
            entrants[peer.name] = _fastest(forms, heat, threads)

    timings = dict(zip(entrants, _time(list(entrants.values()), final, threads), strict=True))
    return Race(
        problem=problem.entry(),
        label=problem.label(),
        count=count,
        groups=groups_of(problem),
        ours=timings["ours"],
        untuned=timings.get("untuned"),
        one_thread=timings.get("one_thread"),
        float32=timings[direct] if direct else None,
        float32_model=[Step(label=p.label(), count=calls, timing=timings[p]) for p, calls in model.items()],
        peers={peer.name: timings[peer.name] for peer in peers if peer.name in timings},
        failures=failures,
    )


def _enter_ours(problem: Problem, case: Case | IntegerCase, kernels: ModuleType) -> _Entrant:
    form = our_form(problem, case.arrays, kernels)
    return _Entrant(form, case.judge_ours(form))


def _fastest(forms: Sequence[_Entrant], effort: Effort, threads: int) -> _Entrant:
    eligible = [form for form in forms if form.verdict.correct] or forms
    if len(eligible) == 1:
        return eligible[0]
    seconds = [timing.seconds for timing in _time(eligible, effort, threads)]
    return eligible[seconds.index(min(seconds))]


def _time(entrants: Sequence[_Entrant], effort: Effort, threads: int) -> list[Timing]:
    estimates = interleave([entrant.timer() for entrant in entrants], effort, threads)
    return [
        Timing(form=entrant.form.name, seconds=time.seconds, spread=time.spread, **vars(entrant.verdict))
        for entrant, time in zip(entrants, estimates, strict=True)
    ]
