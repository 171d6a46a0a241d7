"""How the seconds are divided among the studies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from autotune.measure.results import Peaks
from autotune.search.study import Study

EVEN_SHARE = 0.3  # of the budget, so that the smallest problem is tuned too
LEAST_ROOM = 0.15  # assumed even at the roofline, which is an estimate that Winograd can beat
SEEDING_MARGIN = 1.5
UNMEASURED_SLOWDOWN = 1.5  # over the roofline


@dataclass(frozen=True)
class Cost:
    """An estimate of how long some work takes: fixed seconds, plus a number of the problem's calls."""

    seconds: float
    calls: int


SEEDING = Cost(0.8, 40)  # loading the problem, timing its seeds and confirming the best
EXPLORING = Cost(0.15, 30)  # the shortest second visit that is worth a confirmation
BORROWING = Cost(0.1, 40)  # loading the problem, timing another packing and confirming the best
TIMING = Cost(0.0, 10)  # loading the problem and timing its default


@dataclass(frozen=True)
class Planner:
    peaks: Mapping[int, Peaks]  # by thread count

    def call_seconds(self, study: Study) -> float:
        best = study.best()
        return best.seconds if best else UNMEASURED_SLOWDOWN * self._roofline(study)

    def price(self, study: Study, cost: Cost) -> float:
        return cost.seconds + cost.calls * self.call_seconds(study)

    def seconds_for_run(self, studies: Sequence[Study], budget: float) -> float:
        """What this run may spend: the unfinished studies' shares, less their recorded time."""
        shares = self._shares(studies, budget)
        owed = sum(
            max(shares[study] - study.state.spent, 0 if study.trials else self.price(study, SEEDING))
            for study in studies
            if not study.is_finished(budget)
        )
        # What converged studies left of their shares goes to the others.
        unspent = budget - sum(study.state.spent for study in studies)
        return min(budget, max(owed, unspent))

    def allocate(self, studies: Sequence[Study], seconds: float) -> dict[Study, float]:
        """Divides `seconds` to bring each study nearer to its share. A part too short to use is left out."""
        shares = self._shares(studies, seconds + sum(study.state.spent for study in studies))
        # Each gets at least an even part, since its first visit may have paid for compiles that all reuse.
        owed = {
            study: max(share - study.state.spent, EVEN_SHARE * seconds / len(studies))
            for study, share in shares.items()
        }
        price = {study: self.price(study, EXPLORING) for study in studies}
        chosen, total = [], 0.0
        for study in sorted(studies, key=lambda study: owed[study] / price[study], reverse=True):
            if owed[study] > 0 and seconds * owed[study] / (total + owed[study]) >= price[study]:
                chosen.append(study)
                total += owed[study]
        return {study: seconds * owed[study] / total for study in chosen}

    def reserve(self, some: Sequence[Study], studies: Sequence[Study], seconds: float) -> float:
        """The part of `seconds` to keep for some of the studies: their shares, or what their seeds need."""
        if not some:
            return 0.0
        shares = self._shares(studies, seconds)
        need, total_need = (sum(self.price(study, SEEDING) for study in group) for group in (some, studies))
        return max(sum(shares[study] for study in some), need * min(SEEDING_MARGIN, seconds / total_need))

    def in_visiting_order(self, studies: Sequence[Study]) -> list[Study]:
        """Quick problems first, so that slow ones start from their winners.

        A problem's thread counts stay together, since loading its arrays is slow.
        """
        return sorted(studies, key=lambda s: (s.problem.flops(), s.problem.bytes(), s.name))

    def _shares(self, studies: Sequence[Study], seconds: float) -> dict[Study, float]:
        # Take the square root, because a longer search has diminishing returns.
        weights = {study: math.sqrt(self._possible_saving(study)) for study in studies}
        total = sum(weights.values())
        return {
            study: seconds * (EVEN_SHARE / len(studies) + (1 - EVEN_SHARE) * weight / total)
            for study, weight in weights.items()
        }

    def _possible_saving(self, study: Study) -> float:
        """The seconds that a perfect kernel would save in one run of the user's program."""
        seconds = self.call_seconds(study)
        return seconds * study.count * max(1 - self._roofline(study) / seconds, LEAST_ROOM)

    def _roofline(self, study: Study) -> float:
        least = self.peaks[study.threads].seconds(study.problem)
        return max(least, 1e-9)  # an empty problem still costs a call
