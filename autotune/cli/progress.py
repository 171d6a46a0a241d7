"""The progress of a tuning: a live bar on a terminal, plain lines anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from autotune.search import Study, Watcher
from autotune.util import units
from autotune.util.streams import say

REDRAW_SECONDS = 0.25
QUIET_SECONDS = 15.0  # the longest that a log goes without a line


@contextmanager
def progress() -> Iterator[Watcher]:
    console = Console(stderr=True, markup=False, highlight=False)
    if not console.is_interactive:
        yield PlainProgress()
        return
    # No refreshing thread: it would take a core from the kernel that is being timed.
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield LiveProgress(live)


class PlainProgress(Watcher):
    def __init__(self) -> None:
        self._last_line = time.monotonic()

    def doing(self, activity: str) -> None:
        say(activity)
        self._last_line = time.monotonic()

    def started(self, studies: int, seconds: float) -> None:
        self.doing(_opening(studies, seconds))

    def advanced(self, study: Study, seconds_left: float) -> None:
        if time.monotonic() - self._last_line > QUIET_SECONDS:
            self.settled(study, seconds_left)

    def settled(self, study: Study, seconds_left: float) -> None:
        self.doing(f"[{units.duration(seconds_left)} left] {study.title}: {_status(study)}")


class LiveProgress(Watcher):
    def __init__(self, live: Live) -> None:
        self._live = live
        self._seconds = 0.0
        self._last_drawn = -REDRAW_SECONDS

    def doing(self, activity: str) -> None:
        self._live.update("", refresh=True)
        self._live.console.print(activity, style="dim")

    def started(self, studies: int, seconds: float) -> None:
        self._seconds = seconds
        self.doing(_opening(studies, seconds))

    def advanced(self, study: Study, seconds_left: float) -> None:
        if time.monotonic() - self._last_drawn < REDRAW_SECONDS:
            return
        self._last_drawn = time.monotonic()
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            ProgressBar(self._seconds, self._seconds - seconds_left, width=40),
            f"{units.duration(seconds_left)} left",
        )
        line = Text.assemble((study.title, "bold"), f": {_status(study)}")
        self._live.update(Group(bar, line), refresh=True)


def _opening(studies: int, seconds: float) -> str:
    return f"Tuning {units.plural(studies, 'kernel')} for up to {units.duration(seconds)}"


def _status(study: Study) -> str:
    parts = [units.plural(len(study.trials), "trial")]
    if failed := len(study.trials) - len(study.ranking()):
        parts.append(f"{failed} failed")
    if best := study.best():
        parts.append(units.call_time(best.seconds))
        if best.default_seconds:
            parts.append(f"{units.gain(best.seconds, best.default_seconds)} the default")
    return ", ".join(parts)
