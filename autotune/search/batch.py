"""A comparison batch: a few new candidates run interleaved with the leader, and slow ones drop out early."""

from collections.abc import Sequence
from statistics import median

from autotune.search.proposals import Candidate
from autotune.search.records import Key, Trial, key
from autotune.search.rounds import clearly_beats, ratio
from autotune.search.timer import Timer

BATCH_SIZE = 4
HOPELESS = 1.25  # times the fastest of the batch
NOTICEABLE_GAIN = 0.01

# For each stage: the seconds that a variant may use, and the least and most rounds.
SCREENING = (0.003, 1, 2)
SCORING = (0.010, 1, 5)
PROMOTING = (0.040, 2, 12)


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

    rows: dict[Key, list[float]] = {key(each.variant): [] for each in (*waiting, Candidate.of(leader))}
    leader_row = rows[key(leader.variant)]

    def row(candidate: Candidate) -> list[float]:
        return rows[key(candidate.variant)]

    def score(candidate: Candidate) -> float:
        return ratio(row(candidate), leader_row)

    def run(stage: tuple[float, int, int], running: list[Candidate]) -> list[Candidate]:
        seconds, least, most = stage
        rounds = timer.rounds_within(seconds, 1, least, most)
        for name, times in timer.time([Candidate.of(leader), *running], rounds).items():
            rows[name] += times
        return [each for each in running if not study.has_failed(each.variant)]

    def can_go_on(running: list[Candidate]) -> bool:
        return bool(running) and state.leader is leader and timer.clock() < deadline

    running = run(SCREENING, waiting)
    if state.leader is not leader:  # The leader failed, so there is nothing to compare these times with.
        compare_batch(timer, running, deadline)
        return
    running = [each for each in running if timer.may_replace(each.variant, leader.variant)]
    # Noise can only slow a kernel down, so each candidate is judged by its best round here.
    fastest = min(map(min, [leader_row, *map(row, running)]))
    running = [each for each in running if min(row(each)) < HOPELESS * fastest]
    if can_go_on(running):
        running = run(SCORING, running)
    running = sorted((each for each in running if score(each) < 1 - NOTICEABLE_GAIN / 2), key=score)[:2]
    # These two were picked for their good rounds, so only fresh rounds can show fairly that they are faster.
    fresh = slice(len(leader_row), None)
    running = run(PROMOTING, running) if can_go_on(running) else []

    for each in waiting:
        if not study.has_failed(each.variant):
            move = dict(key(each.variant) - key(leader.variant))
            seconds, relative = median(row(each)), score(each)
            study.add(
                Trial(dict(each.variant), each.origin, seconds, relative, relative * leader.ratio, move)
            )
    faster = [
        each
        for each in running
        if state.leader is leader
        and timer.may_replace(each.variant, leader.variant)
        and clearly_beats(row(each)[fresh], leader_row[fresh], timer.least_gain())
    ]
    if faster:
        state.leader = study.trials[key(min(faster, key=score).variant)]
        if state.leader.ratio_to_leader < 1 - NOTICEABLE_GAIN:
            state.improved_at = len(study.trials)
