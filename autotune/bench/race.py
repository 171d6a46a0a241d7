"""One problem's race: a heat picks each peer's fastest form, then all meet in the final."""

from collections.abc import Sequence
from dataclasses import dataclass
from timeit import Timer
from types import ModuleType

from autotune.bench.case import Case, Form
from autotune.bench.groups import groups_of, races_one_thread
from autotune.bench.ours import our_form
from autotune.bench.peers import Peer
from autotune.bench.peers.programs import UnsupportedError
from autotune.bench.results import Race, Timing
from autotune.bench.timing import Effort, interleave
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
    correct: bool


def race(problem: Problem, count: int, threads: int, ours: Ours, peers: Sequence[Peer]) -> Race:
    is_small = problem.flops() <= SMALL_FLOPS and problem.bytes() <= SMALL_BYTES
    heat, final = (SMALL_HEAT, SMALL_FINAL) if is_small else (HEAT, FINAL)
    case = Case.of(problem)
    libraries = {
        "ours": ours.tuned,
        "untuned": ours.untuned,
        "one_thread": ours.one_thread if races_one_thread(problem) else None,
    }
    entrants = {
        name: _enter(our_form(problem, case.arrays, kernels), case)
        for name, kernels in libraries.items()
        if kernels is not None
    }
    failures = {}
    for peer in peers:
        forms = []
        try:
            for form in peer.forms(problem, case.arrays, threads):
                forms.append(_enter(form, case))
        except UnsupportedError:
            pass
        except Exception as error:  # each peer has its own; the others can still race
            failures[peer.name] = f"{type(error).__name__}: {' '.join(str(error).split())}"
        if forms:
            entrants[peer.name] = _fastest(forms, heat, threads)

    timings = dict(zip(entrants, _time(list(entrants.values()), final, threads), strict=True))
    return Race(
        problem=problem.entry(),
        label=problem.label(),
        count=count,
        groups=groups_of(problem),
        ours=timings.pop("ours"),
        untuned=timings.pop("untuned", None),
        one_thread=timings.pop("one_thread", None),
        peers=timings,
        failures=failures,
    )


def _enter(form: Form, case: Case) -> _Entrant:
    return _Entrant(form, case.is_solved_by(form))


def _fastest(forms: Sequence[_Entrant], effort: Effort, threads: int) -> _Entrant:
    eligible = [form for form in forms if form.correct] or forms
    if len(eligible) == 1:
        return eligible[0]
    seconds = [timing.seconds for timing in _time(eligible, effort, threads)]
    return eligible[seconds.index(min(seconds))]


def _time(entrants: Sequence[_Entrant], effort: Effort, threads: int) -> list[Timing]:
    estimates = interleave([Timer(entrant.form.call).timeit for entrant in entrants], effort, threads)
    return [
        Timing(form=entrant.form.name, seconds=time.seconds, spread=time.spread, correct=entrant.correct)
        for entrant, time in zip(entrants, estimates, strict=True)
    ]
