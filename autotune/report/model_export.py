"""A model's precision, gains and steps, for the JSON export."""

from typing import Any

from msgspec.structs import asdict

from autotune.core.manifest import ModelRecord
from autotune.report.gain_split import gain_splits
from autotune.report.model import step_rows
from autotune.report.precision import pareto_front

_STAGES = ("from_precision", "from_tiles", "from_fusion")


def model_figures(model: ModelRecord) -> dict[str, Any]:
    front = pareto_front(model.assignments)
    return {
        "tolerance": model.tolerance,
        "has_metric": model.has_metric,
        "error": model.error,
        "mean_error": model.mean_error,
        "held_out_samples": model.held_out_samples,
        "assignments": [
            {
                "speedup": 1 / each.time,
                "error": each.error,
                "layers": each.layers,
                "is_chosen": each.is_chosen,
                "is_on_front": index in front,
            }
            for index, each in enumerate(model.assignments)
        ],
        "gains": [
            {
                "threads": split.race.threads,
                "dims": split.race.dims,
                "seconds": split.race.with_fusion,
                "default_seconds": split.race.default,
                "total": split.total.measured,
                **{key: stage.gain.measured for key, stage in zip(_STAGES, split.stages, strict=True)},
            }
            for split in gain_splits(model)
        ],
        "possible_gains": model.possible_gains,
        "steps": [
            asdict(row.step) | {"threads": row.threads, "seconds": row.seconds, "band_rows": row.band_rows}
            for row in step_rows(model)
        ],
    }
