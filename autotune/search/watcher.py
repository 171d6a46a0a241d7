"""How the search reports its progress."""

from autotune.search.study import Study


class Watcher:
    """Ignores every event; the CLI's subclasses print them. No method is called while a kernel is timed."""

    def doing(self, activity: str) -> None:
        """Work outside the budget has begun."""

    def started(self, studies: int, seconds: float) -> None:
        """The search of that many unfinished studies has begun."""

    def advanced(self, study: Study, seconds_left: float) -> None:
        """The study may have new trials."""

    def settled(self, study: Study, seconds_left: float) -> None:
        """A visit to the study has ended."""
