"""The runner as one study uses it: a failure becomes a trial, and it learns how long a round takes."""

from collections.abc import Callable, Sequence

from autotune.core.space import Variant
from autotune.core.threads import share_work_alike
from autotune.measure.results import CandidateError, Failure, Runner
from autotune.search.proposals import Candidate
from autotune.search.records import Key, Trial, key
from autotune.search.rounds import LEAST_GAIN
from autotune.search.study import Study

Clock = Callable[[], float]

SHORTEST_BATCH = 1e-3
LEAST_GAIN_UNDER_CONTENTION = 0.15


class Timer:
    def __init__(self, study: Study, runner: Runner, clock: Clock, call_seconds: float) -> None:
        self.study = study
        self.clock = clock
        self.batch_seconds = max(call_seconds, SHORTEST_BATCH)  # seconds that one variant adds to one round
        self._runner = runner

    def verify(self, candidate: Candidate) -> bool:
        failure = self._runner.verify(self.study.problem, self.study.threads, candidate.variant)
        if failure:
            self._record(candidate, failure)
        return failure is None

    def time(self, candidates: Sequence[Candidate], rounds: int) -> dict[Key, list[float]]:
        """For each candidate, the seconds per call in each round. Those that fail are left out."""
        variants = [candidate.variant for candidate in candidates]
        start = self.clock()
        try:
            times = self._runner.time(self.study.problem, self.study.threads, variants, rounds)
        except CandidateError as error:
            if len(candidates) == 1:
                self._record(candidates[0], error.failure)
                return {}
            # The error does not say which variant failed, so time each one alone.
            return {name: row for one in candidates for name, row in self.time([one], rounds).items()}
        self.batch_seconds = max((self.clock() - start) / (len(variants) * rounds), SHORTEST_BATCH)
        return dict(zip(map(key, variants), times, strict=True))

    def has_contention(self) -> bool:
        """Single-thread timings use CPU time, which excludes preemption. Others must use wall time."""
        return self.study.threads > 1 and self._runner.has_contention()

    def may_replace(self, challenger: Variant, leader: Variant) -> bool:
        """Under contention, fewer threads and smaller tasks win, but they lose on an idle machine."""
        return share_work_alike(challenger, leader) or not self.has_contention()

    def least_gain(self) -> float:
        return LEAST_GAIN_UNDER_CONTENTION if self.has_contention() else LEAST_GAIN

    def rounds_within(self, seconds: float, variants: int, least: int, most: int) -> int:
        return max(least, min(most, int(seconds / (variants * self.batch_seconds))))

    def _record(self, candidate: Candidate, failure: Failure) -> None:
        self.study.add(Trial(dict(candidate.variant), candidate.origin, failure=failure))
