"""A final: the best few and the default run interleaved, then the winner is timed afresh."""

from statistics import geometric_mean, median

from msgspec.structs import replace

from autotune.search.proposals import Candidate
from autotune.search.records import Key, Trial, Verdict, key
from autotune.search.rounds import clearly_beats, ratio, spread
from autotune.search.study import Study
from autotune.search.timer import Timer

MOST_CHALLENGERS = 5
WITHIN_REACH = 1.05  # times the leader
CHOOSING_ROUNDS = (3, 31)  # the least and the most
FRESH_ROUNDS = (2, 15)
CHOOSING_SHARE = 0.7

# Batches in the shortest final, of three variants, and in the longest.
LEAST_BATCHES = 3 * CHOOSING_ROUNDS[0] + 2 * FRESH_ROUNDS[0]
MOST_BATCHES = (MOST_CHALLENGERS + 2) * CHOOSING_ROUNDS[1] + 2 * FRESH_ROUNDS[1]


def hold_final(timer: Timer, seconds: float) -> None:
    """Settles the study's winner and its time, in about that many seconds."""
    study, state = timer.study, timer.study.state
    while (leader := state.leader) and not study.is_settled():  # a finalist that fails voids the final
        places = int(CHOOSING_SHARE * seconds / timer.pace) // (2 * CHOOSING_ROUNDS[0])
        finalists = _finalists(study, leader, max(3, places))
        if len(finalists) == 1 and state.verdict and state.verdict.winner == leader.variant:
            state.verdict = replace(state.verdict, trials=len(study.trials))
        else:
            _decide(timer, leader, finalists, seconds)


def _finalists(study: Study, leader: Trial, places: int) -> dict[Key, Trial]:
    """The leader, the default, and those whose score is near the leader's or better."""
    default = study.trials.get(key(study.space.default))
    near = [trial for trial in study.ranking() if trial.ratio < WITHIN_REACH * leader.ratio]
    trials = [leader, *([default] if default and not default.failure else []), *near[:MOST_CHALLENGERS]]
    unique: dict[Key, Trial] = {}
    for trial in trials:
        unique.setdefault(key(trial.variant), trial)
    return dict(list(unique.items())[:places])


def _decide(timer: Timer, leader: Trial, finalists: dict[Key, Trial], seconds: float) -> None:
    study = timer.study
    default = key(study.space.default)

    def run(names: list[Key], share: float, limits: tuple[int, int]) -> dict[Key, list[float]]:
        entrants = [Candidate(finalists[name].variant, finalists[name].origin) for name in names]
        return timer.time(entrants, timer.rounds_within(share * seconds, len(names), *limits))

    winner, ratio_to_default = key(leader.variant), leader.ratio
    choosing: dict[Key, list[float]] = {winner: []}
    if len(finalists) > 1:
        choosing = run(list(finalists), CHOOSING_SHARE, CHOOSING_ROUNDS)
        if len(choosing) < len(finalists):
            return
        if not timer.is_crowded():
            field = [geometric_mean(times) for times in zip(*choosing.values(), strict=True)]
            winner = min(choosing, key=lambda name: ratio(choosing[name], field))

    pair = [name for name in finalists if name in (winner, default)]
    fresh = run(pair, 1 - CHOOSING_SHARE, FRESH_ROUNDS)
    if len(fresh) < len(pair):
        return
    if default in fresh and not clearly_beats(
        choosing[winner] + fresh[winner], choosing[default] + fresh[default]
    ):
        winner = default

    if len(finalists) > 1:
        # The new leader is placed by the old one, so that past and future scores share one scale.
        ratio_to_default *= ratio(choosing[winner], choosing[key(leader.variant)])
    call = median(fresh[winner])
    default_call = call * ratio(fresh[default], fresh[winner]) if default in fresh else None
    study.state.leader = replace(finalists[winner], ratio=ratio_to_default)
    study.state.verdict = Verdict(
        finalists[winner].variant, call, default_call, spread(fresh[winner]), len(study.trials)
    )
