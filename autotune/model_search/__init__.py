"""The choices that only a whole model can settle: precision, fusion, and whether the winners ship."""

from autotune.model_search.model_search import ModelSearch, OutOfToleranceError
from autotune.model_search.probe import Probes
from autotune.model_search.tolerance import Metric, Tolerance

__all__ = ["Metric", "ModelSearch", "OutOfToleranceError", "Probes", "Tolerance"]
