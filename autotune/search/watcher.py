"""How the search tells of its progress."""

from autotune.search.study import Study


class Watcher:
    """Hears and says nothing. The terminal's subclasses do. No call comes while a kernel is timed."""

    def doing(self, activity: str) -> None:
        """Work outside the budget has begun."""

    def started(self, studies: int, seconds: float) -> None:
        """The search of that many unfinished studies has begun."""

    def advanced(self, study: Study, seconds_left: float) -> None:
        """The study may have new trials."""

    def settled(self, study: Study, seconds_left: float) -> None:
        """A visit to the study has ended."""
