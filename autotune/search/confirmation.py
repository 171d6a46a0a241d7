"""Confirms a winner: the best few variants and the default run interleaved, then the best is timed again."""

from statistics import geometric_mean, median

from msgspec.structs import replace

from autotune.search.proposals import Candidate
from autotune.search.records import Key, Result, Trial, key
from autotune.search.rounds import clearly_beats, ratio, spread
from autotune.search.study import Study
from autotune.search.timer import Timer

MOST_CHALLENGERS = 5
WITHIN_REACH = 1.05  # times the leader
CHOOSING_ROUNDS = (3, 31)  # the least and the most
FRESH_ROUNDS = (2, 15)
CHOOSING_SHARE = 0.7

# How many timed batches the shortest confirmation takes (three variants), and how many the longest.
LEAST_BATCHES = 3 * CHOOSING_ROUNDS[0] + 2 * FRESH_ROUNDS[0]
MOST_BATCHES = (MOST_CHALLENGERS + 2) * CHOOSING_ROUNDS[1] + 2 * FRESH_ROUNDS[1]


def confirm_winner(timer: Timer, seconds: float) -> None:
    """Decides the study's winner and measures its time, in about that many seconds."""
    study, state = timer.study, timer.study.state
    # If a variant fails while it is timed, the comparison starts again without it.
    while (leader := state.leader) and not study.is_confirmed():
        size = int(CHOOSING_SHARE * seconds / timer.batch_seconds) // (2 * CHOOSING_ROUNDS[0])
        shortlist = _shortlist(study, leader, max(3, size))
        if len(shortlist) == 1 and state.confirmed and state.confirmed.winner == leader.variant:
            state.confirmed = replace(state.confirmed, trials=len(study.trials))
        else:
            _compare(timer, leader, shortlist, seconds)


def _shortlist(study: Study, leader: Trial, size: int) -> dict[Key, Trial]:
    """The leader, the default, and those whose score is near the leader's or better."""
    default = study.trials.get(key(study.space.default))
    near = [trial for trial in study.ranking() if trial.ratio < WITHIN_REACH * leader.ratio]
    trials = [leader, *([default] if default and not default.failure else []), *near[:MOST_CHALLENGERS]]
    unique: dict[Key, Trial] = {}
    for trial in trials:
        unique.setdefault(key(trial.variant), trial)
    return dict(list(unique.items())[:size])


def _compare(timer: Timer, leader: Trial, shortlist: dict[Key, Trial], seconds: float) -> None:
    study = timer.study
    default = key(study.space.default)

    def run(names: list[Key], share: float, limits: tuple[int, int]) -> dict[Key, list[float]]:
        candidates = [Candidate.of(shortlist[name]) for name in names]
        return timer.time(candidates, timer.rounds_within(share * seconds, len(names), *limits))

    winner, ratio_to_default = key(leader.variant), leader.ratio
    choosing: dict[Key, list[float]] = {winner: []}
    if len(shortlist) > 1:
        choosing = run(list(shortlist), CHOOSING_SHARE, CHOOSING_ROUNDS)
        if len(choosing) < len(shortlist):
            return
        if not timer.has_contention():
            round_means = [geometric_mean(times) for times in zip(*choosing.values(), strict=True)]
            winner = min(choosing, key=lambda name: ratio(choosing[name], round_means))

    pair = [name for name in shortlist if name in (winner, default)]
    fresh = run(pair, 1 - CHOOSING_SHARE, FRESH_ROUNDS)
    if len(fresh) < len(pair):
        return
    if default in fresh and winner != default:
        # The rounds that chose it are biased in its favour, so they cannot outvote the fresh ones.
        if (fresh_ratio := ratio(fresh[winner], fresh[default])) > 1:
            # With its old score it would be chosen again, or ship for the sake of its packing.
            study.add(replace(shortlist[winner], seconds=median(fresh[winner]), ratio=fresh_ratio))
            winner = default
        elif not clearly_beats(choosing[winner] + fresh[winner], choosing[default] + fresh[default]):
            winner = default

    if len(shortlist) > 1:
        # Derive the new leader's score from the old leader's, so that all scores stay on one scale.
        ratio_to_default *= ratio(choosing[winner], choosing[key(leader.variant)])
    call = median(fresh[winner])
    default_call = call * ratio(fresh[default], fresh[winner]) if default in fresh else None
    study.state.leader = replace(shortlist[winner], ratio=ratio_to_default)
    study.state.confirmed = Result(
        shortlist[winner].variant, call, default_call, spread(fresh[winner]), len(study.trials)
    )
