"""The runner as one study uses it: a failure becomes a trial, and the cost of a round is learnt."""

from collections.abc import Callable, Sequence

from autotune.core.threads import share_work_alike
from autotune.measure.results import CandidateError, Failure, Runner
from autotune.ops import Variant
from autotune.search.proposals import Candidate
from autotune.search.records import Key, Trial, key
from autotune.search.rounds import LEAST_GAIN
from autotune.search.study import Study

Clock = Callable[[], float]

SHORTEST_BATCH = 1e-3
LEAST_GAIN_IN_A_CROWD = 0.15


class Timer:
    def __init__(self, study: Study, runner: Runner, clock: Clock, call_seconds: float) -> None:
        self.study = study
        self.clock = clock
        self.pace = max(call_seconds, SHORTEST_BATCH)  # seconds that one variant adds to one round
        self._runner = runner

    def verify(self, candidate: Candidate) -> bool:
        failure = self._runner.verify(self.study.problem, self.study.threads, candidate.variant)
        if failure:
            self._record(candidate, failure)
        return failure is None

    def time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Key, list[float]]:
        """Each one's seconds a call in each round. Those that fail are left out."""
        variants = [candidate.variant for candidate in candidates]
        start = self.clock()
        try:
            times = self._runner.time(self.study.problem, self.study.threads, variants, rounds)
        except CandidateError as error:
            if len(candidates) == 1:
                self._record(candidates[0], error.failure)
                return {}
            # The error does not say whose it was, so each runs alone.
            return {name: row for one in candidates for name, row in self.time([one], rounds).items()}
        self.pace = max((self.clock() - start) / (len(variants) * rounds), SHORTEST_BATCH)
        return dict(zip(map(key, variants), times, strict=True))

    def is_crowded(self) -> bool:
        """One thread's clock leaves a neighbour's turns out. That of a team cannot."""
        return self.study.threads > 1 and self._runner.is_crowded()

    def may_replace(self, challenger: Variant, leader: Variant) -> bool:
        """Fewer threads and smaller tasks really win in a crowd, and then lose on the idle machine."""
        return share_work_alike(challenger, leader) or not self.is_crowded()

    def least_gain(self) -> float:
        return LEAST_GAIN_IN_A_CROWD if self.is_crowded() else LEAST_GAIN

    def rounds_within(self, seconds: float, variants: int, least: int, most: int) -> int:
        return max(least, min(most, int(seconds / (variants * self.pace))))

    def _record(self, candidate: Candidate, failure: Failure) -> None:
        self.study.add(Trial(dict(candidate.variant), candidate.origin, failure=failure))
