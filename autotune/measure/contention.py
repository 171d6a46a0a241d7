"""Tells when other programs keep a process's threads from their cores."""

import contextlib
import logging
import time
from collections.abc import Iterator
from pathlib import Path

_log = logging.getLogger(__name__)

_CROWDED_SHARE = 0.15  # of the time, spent ready to run but waiting
_MEMORY_SECONDS = 0.2  # a short timing can slip between a neighbour's turns


class Contention:
    def __init__(self) -> None:
        self._share = 0.0
        self._watched = self._crowded = 0.0  # seconds

    @property
    def is_high(self) -> bool:
        return self._share > _CROWDED_SHARE

    @contextlib.contextmanager
    def watching(self, pid: int) -> Iterator[None]:
        start, before = time.monotonic(), _waited_seconds(pid)
        yield
        elapsed, waited = time.monotonic() - start, max(0.0, _waited_seconds(pid) - before)
        self._share = (self._share * _MEMORY_SECONDS + waited) / (_MEMORY_SECONDS + elapsed)
        self._watched += elapsed
        self._crowded += elapsed * self.is_high

    def warn_if_usual(self) -> None:
        if self._crowded > max(1.0, self._watched / 2):
            _log.warning(
                "warning: other programs were using the cores, so only large gains were trusted on several "
                "threads; --retune on an idle machine may find more"
            )


def _waited_seconds(pid: int) -> float:
    """On the run queues, over all threads. Zero where Linux does not keep count."""
    try:
        threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[1]) for thread in threads) / 1e9
    except OSError:
        return 0.0
