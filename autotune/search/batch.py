"""A heat: a few new candidates run against the leader, and the slow ones drop out early."""

from collections.abc import Sequence
from statistics import median

from autotune.search.proposals import Candidate
from autotune.search.records import Key, Trial, key
from autotune.search.rounds import clearly_beats, ratio
from autotune.search.timer import Timer

BATCH_SIZE = 4
HOPELESS = 1.25  # times the fastest of the heat
NOTICEABLE_GAIN = 0.01

# For each stage: the seconds that a variant may use, and the least and most rounds.
SCREENING = (0.003, 1, 2)
SCORING = (0.010, 1, 5)
CONFIRMING = (0.040, 2, 12)


def compare_batch(timer: Timer, candidates: Sequence[Candidate], deadline: float) -> None:
    """Adds a trial for each of the verified candidates. One that clearly beats the leader replaces it."""
    study, state = timer.study, timer.study.state
    waiting = list(candidates)
    while waiting and state.leader is None:
        first = waiting.pop(0)
        for times in timer.time([first], rounds=1).values():
            study.add(Trial(dict(first.variant), first.origin, times[0]))
    if not waiting or (leader := state.leader) is None:
        return

    reference = Candidate(leader.variant, leader.origin)
    rows: dict[Key, list[float]] = {key(entrant.variant): [] for entrant in (reference, *waiting)}
    pacer = rows[key(leader.variant)]

    def run(stage: tuple[float, int, int], entrants: list[Candidate]) -> list[Candidate]:
        seconds, least, most = stage
        rounds = timer.rounds_within(seconds, 1, least, most)
        for name, times in timer.time([reference, *entrants], rounds).items():
            rows[name] += times
        return [entrant for entrant in entrants if not study.has_failed(entrant.variant)]

    def can_go_on(entrants: list[Candidate]) -> bool:
        return bool(entrants) and state.leader is leader and timer.clock() < deadline

    def row(entrant: Candidate) -> list[float]:
        return rows[key(entrant.variant)]

    running = run(SCREENING, waiting)
    if state.leader is not leader:  # it failed, so these times have no reference
        compare_batch(timer, running, deadline)
        return
    running = [entrant for entrant in running if timer.may_replace(entrant.variant, leader.variant)]
    # Noise only ever slows a kernel, so each is given the benefit of its best round.
    fastest = min(min(row(entrant)) for entrant in (reference, *running))
    running = [entrant for entrant in running if min(row(entrant)) < HOPELESS * fastest]
    if can_go_on(running):
        running = run(SCORING, running)
    running = [entrant for entrant in running if ratio(row(entrant), pacer) < 1 - NOTICEABLE_GAIN / 2]
    running = sorted(running, key=lambda entrant: ratio(row(entrant), pacer))[:2]
    # The rounds that singled a challenger out flatter it, so only later ones may promote it.
    chosen_after = len(pacer)
    running = run(CONFIRMING, running) if can_go_on(running) else []

    for entrant in waiting:
        if not study.has_failed(entrant.variant):
            lag = ratio(row(entrant), pacer)
            variant, seconds = dict(entrant.variant), median(row(entrant))
            move = dict(key(variant) - key(leader.variant))
            study.add(Trial(variant, entrant.origin, seconds, lag, lag * leader.ratio, move))
    victors = [
        study.trials[key(entrant.variant)]
        for entrant in running
        if state.leader is leader
        and timer.may_replace(entrant.variant, leader.variant)
        and clearly_beats(row(entrant)[chosen_after:], pacer[chosen_after:], timer.least_gain())
    ]
    if victors:
        state.leader = min(victors, key=lambda trial: trial.lag)
        if state.leader.lag < 1 - NOTICEABLE_GAIN:
            state.improved_at = len(study.trials)
