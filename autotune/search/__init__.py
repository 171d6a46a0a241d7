"""Optuna studies, the budget, the choice of winners and the store."""

from autotune.search.identity import setup_of
from autotune.search.store import StoreError, open_store
from autotune.search.study import Study
from autotune.search.summary import manifest_of, trials_of, warn_of_former_winners
from autotune.search.tuner import Tuner
from autotune.search.watcher import Watcher

__all__ = [
    "StoreError",
    "Study",
    "Tuner",
    "Watcher",
    "manifest_of",
    "open_store",
    "setup_of",
    "trials_of",
    "warn_of_former_winners",
]
