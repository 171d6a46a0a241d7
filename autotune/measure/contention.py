"""Detects when a process's threads wait for cores that other programs are using."""

import contextlib
import logging
import time
from collections.abc import Iterator
from pathlib import Path

_log = logging.getLogger(__name__)

_HIGH_SHARE = 0.15  # of the time, spent ready to run but waiting
_MEMORY_SECONDS = 0.2  # averaged over this long, since one short timing may escape preemption


class Contention:
    def __init__(self) -> None:
        self._share = 0.0
        self._watched = self._contended = 0.0  # seconds

    @property
    def is_high(self) -> bool:
        return self._share > _HIGH_SHARE

    @contextlib.contextmanager
    def watching(self, pid: int) -> Iterator[None]:
        start, before = time.monotonic(), _waited_seconds(pid)
        yield
        elapsed, waited = time.monotonic() - start, max(0.0, _waited_seconds(pid) - before)
        self._share = (self._share * _MEMORY_SECONDS + waited) / (_MEMORY_SECONDS + elapsed)
        self._watched += elapsed
        self._contended += elapsed * self.is_high

    def warn_if_usual(self) -> None:
        if self._contended > max(1.0, self._watched / 2):
            _log.warning(
                "warning: other programs were using the cores, so only large gains were trusted on several "
                "threads; --retune on an idle machine may find more"
            )


def _waited_seconds(pid: int) -> float:
    """The time that all threads have spent on run queues. Zero where Linux does not keep count."""
    try:
        threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[1]) for thread in threads) / 1e9
    except OSError:
        return 0.0
