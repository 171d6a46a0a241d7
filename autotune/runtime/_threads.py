"""How many threads the library uses."""

import operator

from ._native import check, lib
from ._plans import forget_plans

_INT_MAX = 2**31 - 1


def set_num_threads(n: int) -> None:
    """The count is capped by the process's CPUs and its cgroup quota. Bound calls keep their variant."""
    check(lib.tuned_set_num_threads(max(-_INT_MAX, min(operator.index(n), _INT_MAX))))
    forget_plans()


def get_num_threads() -> int:
    return int(lib.tuned_get_num_threads())
