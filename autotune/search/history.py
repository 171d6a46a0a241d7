"""What earlier studies of a problem found: before an upgrade or --retune, or on another machine."""

import itertools
from collections.abc import Iterator
from functools import cache, cached_property

from autotune.core.space import Variant
from autotune.measure.results import cache_capacity
from autotune.search.identity import Identity, generation
from autotune.search.records import Place, State, Trial, key
from autotune.search.store import Store
from autotune.search.study_log import StudyLog

FORMER_WINNERS = 3
FORMER_STUDIES = 8  # the most that are opened in search of them


class EarlierStudy:
    def __init__(self, store: Store, name: str) -> None:
        self.name = name
        self._log = StudyLog(store, name)
        self.state = self._log.notes(State)
        self.place = self._log.notes(Place)

    @cached_property
    def trials(self) -> list[Trial]:
        return list({key(trial.variant): trial for trial in self._log.new_trials()}.values())


class History:
    """Opens the other studies of one subject only as they are needed, since each takes a while to read."""

    def __init__(self, store: Store, identity: Identity, name: str) -> None:
        self._identity = identity
        self._is_shared = store.is_remote
        self._names = [other for other in identity.relatives(store.names) if other != name]
        self._open = cache(lambda name: EarlierStudy(store, name))

    @cached_property
    def winners(self) -> list[Variant]:
        """Seeds for a new study, the predecessor's first. One that has left the space is moved into it."""
        studies = itertools.chain(
            filter(None, [self.predecessor]), map(self._open, self._names[:FORMER_STUDIES])
        )
        winners: list[Variant] = []
        for leader in filter(None, (study.state.leader for study in studies)):
            if (winner := self._identity.space.snap(leader.variant)) not in winners:
                winners.append(winner)
            if len(winners) == FORMER_WINNERS:
                break
        return winners

    @cached_property
    def predecessor(self) -> EarlierStudy | None:
        """The newest study on this CPU and ISA that compared its leader with anything."""
        for study in self._on_this_machine():
            leader = study.state.leader
            if leader and (leader.origin != "default" or len(study.trials) > 1):
                return study
            if is_completed_retune(study.name, study.state):
                break
        return None

    def _on_this_machine(self) -> Iterator[EarlierStudy]:
        """Those that certainly used this CPU and ISA come first, and then those that probably did."""
        cpu, target = self._identity.setup.cpu, self._identity.target
        probable = []
        for study in map(self._open, self._names):
            if study.place.isa:
                if study.place == Place(cpu, target.isa.name):
                    yield study
            # The first release stored neither, but its studies' names hold a digest of both.
            elif isa := self._identity.version_1_isa(study.name):
                if isa == target.isa:
                    yield study
            # The CPU, the compiler or the space differs. A folder with the same caches is likely to be
            # from this machine, whereas a database exists to be shared.
            elif not self._is_shared and self._has_these_caches(study):
                probable.append(study)
        yield from probable

    def _has_these_caches(self, study: EarlierStudy) -> bool:
        peaks, target = study.state.peaks, self._identity.target
        return peaks is None or peaks.capacity == cache_capacity(target.caches, target.threads)


def is_completed_retune(name: str, state: State) -> bool:
    """A --retune that ran to its end replaces the studies before it, even for problems it did not reach."""
    return generation(name) > 0 and state.completed_budget > 0
