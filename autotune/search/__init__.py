"""Optuna studies, the budget, the choice of winners and the store."""

from autotune.search.identity import Setup
from autotune.search.recovery import recover_winners
from autotune.search.samplers import SAMPLERS, SamplerError, check_sampler
from autotune.search.shipping import choose_variants, verifier
from autotune.search.store import StoreError, open_store
from autotune.search.study import Study
from autotune.search.summary import manifest_of, trials_of
from autotune.search.tuner import Tuner
from autotune.search.watcher import Watcher

__all__ = [
    "SAMPLERS",
    "SamplerError",
    "Setup",
    "StoreError",
    "Study",
    "Tuner",
    "Watcher",
    "check_sampler",
    "choose_variants",
    "manifest_of",
    "open_store",
    "recover_winners",
    "trials_of",
    "verifier",
]
