"""A table's figures as CSV or JSON."""

import csv
import io
import json
from typing import Any

from autotune.core.manifest import ModelRecord
from autotune.report.comparison import Pair
from autotune.report.gain import Gain
from autotune.report.model_export import model_figures
from autotune.report.rows import Row, peer_names

Table = list[dict[str, Any]]

_FORMULA_STARTS = ("=", "+", "-", "@")


def report_table(rows: list[Row]) -> Table:
    peers = peer_names(rows)
    return [
        {
            "problem": row.kernel.label,
            "threads": row.kernel.threads,
            "count": row.kernel.count,
            "share_of_time": row.share,
            "winner": row.kernel.description,
            "seconds": row.kernel.seconds,
            "spread": row.kernel.spread,
            "rate": row.rate,
            "unit": row.unit,
            "share_of_roofline": row.roofline_share,
            "default_seconds": row.kernel.default_seconds,
            "gain_over_default": _significant(row.gain),
            "trials": row.kernel.trials,
            **{f"gain_over_{peer}": _significant(row.gain_over(peer)) for peer in peers},
            **({"inexact_peers": ", ".join(_inexact(row))} if peers else {}),
            "entry": row.kernel.problem,
            **_measured("over_default", row.gain),
            **{k: v for peer in peers for k, v in _measured(f"over_{peer}", row.gain_over(peer)).items()},
        }
        for row in rows
    ]


def comparison_table(pairs: list[Pair]) -> Table:
    return [
        {
            "problem": pair.either.label,
            "threads": pair.either.threads,
            **{
                f"{name}_{side}": value
                for side, kernel, time in (("a", pair.a, pair.time_a), ("b", pair.b, pair.time_b))
                for name, value in {"winner": kernel and kernel.description, **time._asdict()}.items()
            },
            "gain_of_b": _significant(pair.gain),
            "entry": pair.either.problem,
            **_measured("of_b", pair.gain),
            "timed_by": pair.timed_by if pair.gain else None,
        }
        for pair in pairs
    ]


def write(form: str, table: Table, models: dict[str, ModelRecord | None]) -> str:
    if form == "json":
        # Programs read the JSON as a list of problems, so a model's figures go inside the first of those.
        figures = {key: model_figures(model) for key, model in models.items() if model}
        table = [row | figures for row in table[:1]] + table[1:]
        return json.dumps(table, indent=2, ensure_ascii=False) + "\n"
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, table[0] if table else ["problem"]))
    writer.writerows(map(_cell, row.values()) for row in table)
    return text.getvalue()


def _significant(gain: Gain | None) -> float | None:
    return gain.significant if gain else None


def _measured(suffix: str, gain: Gain | None) -> dict[str, float | None]:
    return {
        f"ratio_{suffix}": gain.measured if gain else None,
        f"noise_{suffix}": gain.measured_noise if gain else None,
    }


def _inexact(row: Row) -> list[str]:
    return [name for name, timing in row.peers.items() if not timing.correct or timing.exact is False]


def _cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from taking text for a formula."""
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r", "\n")
    ):
        return f"'{value}"
    return value
