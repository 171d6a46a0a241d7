"""What was decided for a model, as the store keeps it: so that the same command measures nothing again."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple

import msgspec

from autotune.core.machine import Isa, host
from autotune.core.manifest import RaceRecord
from autotune.graph import Program
from autotune.graph.chains import Band
from autotune.model_search.precision import Trial
from autotune.model_search.tolerance import Tolerance
from autotune.search.identity import digest
from autotune.search.store import Store
from autotune.search.study_log import StudyLog


class Decisions(msgspec.Struct):
    budget: float = 0.0  # of the run that searched the precisions
    trials: list[Trial] = []
    chosen: int = 0  # among those; the first is float32
    spent_folds: int = 0  # of the held-out samples: those that a choice has depended on

    raced: str = ""  # a digest of what the fields below were measured with
    race_budget: float = 0.0
    races: list[RaceRecord] = []
    bands: dict[str, list[Band]] = {}
    ships_defaults: bool = False
    possible_gains: dict[str, float] = {}


class _Notes(msgspec.Struct):
    decisions: Decisions | None = None


class StoredDecisions:
    def __init__(
        self,
        store: Store,
        program: Program,
        tolerance: Tolerance | None,
        isa: Isa,
        thread_counts: Sequence[int],
    ) -> None:
        """Times depend on the steps and the machine. Errors depend on the weights and the samples too."""
        steps = [(step.name, label) for step, label in zip(program.steps, program.labels, strict=True)]
        sizes = [size.dims for size in program.sizes]
        values = [tolerance.fingerprint, _weights_digest(program)] if tolerance else []
        machine = host().cpu, isa.name, astuple(host().caches), thread_counts
        name = f"model-{digest(steps, sizes, values)}-{digest(machine)}"
        self._log, self._exists = StudyLog(store, name), name in store.names

    def load(self) -> Decisions:
        return (self._exists and self._log.notes(_Notes).decisions) or Decisions()

    def save(self, decisions: Decisions) -> None:
        self._log.note("decisions", msgspec.json.decode(msgspec.json.encode(decisions)))


def _weights_digest(program: Program) -> str:
    result = hashlib.sha256()
    for step in program.steps:
        for array in (*step.arrays.values(), *(x.buffer.value for x in step.inputs)):
            result.update(b"" if array is None else array.tobytes())
    return result.hexdigest()
