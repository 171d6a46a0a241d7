"""Optuna studies, the budget, the finals and the store."""

from autotune.search.store import open_store
from autotune.search.study import Study
from autotune.search.summary import manifest_of, trials_of
from autotune.search.tuner import Tuner
from autotune.search.watcher import Watcher

__all__ = ["Study", "Tuner", "Watcher", "manifest_of", "open_store", "trials_of"]
