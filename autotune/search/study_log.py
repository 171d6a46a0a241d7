"""One Optuna study as typed records: trials, which are only added, and notes, which are replaced."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import msgspec
import optuna
from optuna.distributions import CategoricalDistribution
from optuna.trial import TrialState

from autotune.core.space import Value
from autotune.search.records import Trial
from autotune.search.store import Store

_log = logging.getLogger(__name__)

Notes = TypeVar("Notes", bound=msgspec.Struct)


class StudyLog:
    def __init__(self, store: Store, name: str, about: Mapping[str, Any] | None = None) -> None:
        """`about` holds the notes that a new study starts with."""
        self._store = store
        self._name = name
        self._about = about or {}
        self._trials_read = 0
        self._has_warned = False

    def add(self, trial: Trial, axes: Mapping[str, Sequence[Value]]) -> None:
        """Stores it in one record or transaction, so that a killed run leaves none half done."""
        # Only Optuna's own tools read the parameters, and in a database each costs several statements.
        shown = {} if self._store.is_remote else trial.variant
        params = {name: value for name, value in shown.items() if value in axes.get(name, ())}
        record = optuna.trial.create_trial(
            state=TrialState.PRUNED if trial.failure else TrialState.COMPLETE,
            value=None if trial.failure else trial.ratio,
            params=params,
            distributions={name: CategoricalDistribution(axes[name]) for name in params},
            user_attrs={"trial": msgspec.to_builtins(trial)},
        )
        with self._store.guard():
            self._study.add_trial(record)

    def new_trials(self) -> list[Trial]:
        """Those that any run has added since the last call."""
        with self._store.guard():
            records = self._study.get_trials(deepcopy=False)[self._trials_read :]
        self._trials_read += len(records)
        return [trial for record in records if (trial := self._read(record.user_attrs.get("trial"), Trial))]

    def note(self, name: str, value: object) -> None:
        with self._store.guard():
            self._study.set_user_attr(name, value)

    def notes(self, kind: type[Notes]) -> Notes:
        """The notes that are named as the fields of `kind`. One that cannot be read has its default."""
        with self._store.guard():
            found = self._study.user_attrs
        names = [name for name in kind.__struct_encode_fields__ if name in found]
        return msgspec.convert({n: found[n] for n in names if self._read({n: found[n]}, kind)}, kind)

    def _read(self, stored: object, kind: type[Notes]) -> Notes | None:
        try:
            return msgspec.convert(stored, kind)
        except msgspec.ValidationError as error:
            if not self._has_warned:
                _log.warning(
                    "warning: study %s has a damaged record (%s); the rest is kept", self._name, error
                )
            self._has_warned = True
            return None

    @cached_property
    def _study(self) -> optuna.Study:
        where: dict[str, Any] = {"study_name": self._name, "storage": self._store.storage(self._name)}
        try:
            return optuna.load_study(**where)  # which writes nothing
        except KeyError:
            study = optuna.create_study(**where, direction="minimize", load_if_exists=True)
            for name, value in self._about.items():
                study.set_user_attr(name, value)
            return study
