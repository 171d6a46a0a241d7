"""What a study stores, as the user attributes of Optuna's trials and of the study itself."""

import msgspec

from autotune.core.manifest import Origin, Parameters
from autotune.core.space import Value
from autotune.measure.results import Failure, Peaks
from autotune.ops import Variant

Key = frozenset[tuple[str, Value]]


def key(variant: Variant) -> Key:
    return frozenset(variant.items())


class Trial(msgspec.Struct, frozen=True):
    variant: Parameters
    origin: Origin
    seconds: float = 0.0
    lag: float = 1.0  # its time over that of the leader which it ran against
    ratio: float = 1.0  # its time over the default's, through the chain of leaders
    move: Parameters = {}  # where it differed from that leader
    failure: Failure | None = None


class Verdict(msgspec.Struct, frozen=True):
    winner: Parameters
    seconds: float
    default_seconds: float | None  # None if the default failed
    spread: float | None = None
    trials: int = 0  # how many there were when it was reached


class State(msgspec.Struct):
    leader: Trial | None = None  # the variant to beat
    verdict: Verdict | None = None  # of the last final
    improved_at: int = 0  # the number of trials when the leader last gained noticeably
    converged: bool = False
    spent: float = 0.0  # seconds, over all runs; those that ran side by side count once
    completed_budget: float = 0.0  # the largest of any run that reached its end
    peaks: Peaks | None = None


class Claims(msgspec.Struct):
    claims: list[str] = []  # digests of the work that machines have most lately begun
