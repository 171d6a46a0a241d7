"""One problem's race: a heat picks each peer's fastest form, then all meet in the final."""

from collections.abc import Sequence
from dataclasses import dataclass
from timeit import Timer
from types import ModuleType

from autotune.bench.case import Case, Form
from autotune.bench.groups import groups_of
from autotune.bench.ours import our_form
from autotune.bench.peers import Peer
from autotune.bench.results import Race, Timing
from autotune.bench.timing import Effort, interleave
from autotune.ops import Problem

HEAT = Effort(seconds=0.1, rounds=3)
FINAL = Effort(seconds=0.7, rounds=7)


@dataclass(frozen=True)
class _Entrant:
    form: Form
    correct: bool


def race(
    problem: Problem, threads: int, tuned: ModuleType, untuned: ModuleType | None, peers: Sequence[Peer]
) -> Race:
    case = Case.of(problem)
    entrants = {
        name: _enter(our_form(problem, case.arrays, kernels), case)
        for name, kernels in (("ours", tuned), ("untuned", untuned))
        if kernels is not None
    }
    failures = {}
    for peer in peers:
        forms = []
        try:
            for form in peer.forms(problem, case.arrays, threads):
                forms.append(_enter(form, case))
        except Exception as error:  # each peer has its own; the others can still race
            failures[peer.name] = f"{type(error).__name__}: {' '.join(str(error).split())}"
        if forms:
            entrants[peer.name] = _fastest(forms, threads)

    timings = dict(zip(entrants, _time(list(entrants.values()), FINAL, threads), strict=True))
    return Race(
        problem=problem.entry(),
        label=problem.label(),
        groups=groups_of(problem),
        ours=timings.pop("ours"),
        untuned=timings.pop("untuned", None),
        peers=timings,
        failures=failures,
    )


def _enter(form: Form, case: Case) -> _Entrant:
    return _Entrant(form, case.is_solved_by(form))


def _fastest(forms: Sequence[_Entrant], threads: int) -> _Entrant:
    eligible = [form for form in forms if form.correct] or forms
    if len(eligible) == 1:
        return eligible[0]
    seconds = [timing.seconds for timing in _time(eligible, HEAT, threads)]
    return eligible[seconds.index(min(seconds))]


def _time(entrants: Sequence[_Entrant], effort: Effort, threads: int) -> list[Timing]:
    estimates = interleave([Timer(entrant.form.call).timeit for entrant in entrants], effort, threads)
    return [
        Timing(form=entrant.form.name, seconds=time.seconds, spread=time.spread, correct=entrant.correct)
        for entrant, time in zip(entrants, estimates, strict=True)
    ]
