"""Limits the time spent compiling. One compile costs as much as dozens of trials of run-time parameters."""

from autotune.core.unit import Unit

COMPILE_SHARE = 0.5
HEAD_START = 2.0  # seconds added to the elapsed time, so that a visit can compile from its start


class CompileBudget:
    """Learns what a new unit costs, which is almost nothing when the object cache is warm."""

    def __init__(self) -> None:
        self._compiled: set[str] = set()
        self._typical = 0.0
        self._spent = 0.0

    def begin_visit(self) -> None:
        self._spent = 0.0

    def record(self, unit: Unit, seconds: float) -> None:
        if unit.symbol not in self._compiled:
            self._compiled.add(unit.symbol)
            self._spent += seconds
            self._typical += (seconds - self._typical) / min(len(self._compiled), 4)

    def allows(self, unit: Unit, elapsed: float, allowance: float) -> bool:
        earned = COMPILE_SHARE * min(elapsed + HEAD_START, allowance)
        return unit.symbol in self._compiled or self._spent + self._typical <= earned
