"""The HTML pages: one file each, with all that it needs inside."""

import importlib.util
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from autotune.report import charts, precision
from autotune.report.comparison import Pair, counts_without_change, totals
from autotune.report.folder import Folder
from autotune.report.gain import STEP_NOISE, as_noise, as_ratio
from autotune.report.gain_split import gain_splits
from autotune.report.model import model_summaries, step_rows
from autotune.report.model_comparison import (
    compare_models,
    compare_steps,
    counts_with_other_bands,
    tolerances_differ,
)
from autotune.report.rows import Row, peer_names
from autotune.report.searches import Searches
from autotune.report.summary import summaries
from autotune.util import units
from autotune.util.errors import AutotuneError

_PAGES = Path(__file__).with_name("assets")


def report_page(folder: Folder, rows: list[Row]) -> str:
    manifest, models = folder.manifest, model_summaries(folder)
    data = {
        "heatMaps": charts.heat_maps(manifest, rows),
        "rooflines": charts.rooflines(manifest, rows),
        "precisions": precision.chart_data(folder.model),
    }
    return _render(
        "report.html",
        folder=folder,
        manifest=manifest,
        thread_counts=sorted({*manifest.thread_counts, *(model.threads for model in models)}),
        rows=rows,
        peers=peer_names(rows),
        summaries=summaries(rows),
        model_summaries=models,
        splits=gain_splits(folder.model),
        steps=step_rows(folder.model),
        data=data | Searches(folder, rows).data() | {"fewestThreads": min(manifest.thread_counts, default=1)},
    )


def comparison_page(a: Folder, b: Folder, pairs: list[Pair]) -> str:
    points = [
        {"index": index, "label": pair.either.label, "threads": pair.either.threads}
        | {"seconds": pair.time_a.seconds, **charts.gain_data(pair.gain)}
        for index, pair in enumerate(pairs)
        if pair.gain
    ]
    models, steps = compare_models(a, b), compare_steps(a, b)
    return _render(
        "comparison.html",
        sides=[("A", a, model_summaries(a)), ("B", b, model_summaries(b))],
        thread_counts=sorted({*a.manifest.thread_counts, *b.manifest.thread_counts, *models}),
        pairs=pairs,
        totals=totals(pairs),
        alike=counts_without_change(pairs) - counts_with_other_bands(steps),
        models=models,
        tolerances_differ=tolerances_differ(a, b),
        steps=steps,
        data={"pairs": points},
    )


def _render(page: str, **values: Any) -> str:
    return _environment().get_template(page).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(units=units, inline=_inline, plotly=_plotly, step_noise=f"{STEP_NOISE:.0%}")
    environment.filters.update(script_data=_script_data, ratio=as_ratio, noise=as_noise, threads=_threads)
    environment.globals.update(chosen=precision.chosen)
    environment.filters.update(error=precision.as_error, layer_counts=precision.layer_counts)
    return environment


def _threads(count: int) -> str:
    return units.plural(count, "thread")


def _inline(name: str) -> Markup:
    return Markup((_PAGES / name).read_text(encoding="utf-8"))


def _plotly() -> Markup:
    """Only its JavaScript is needed, and importing the package takes longer than the whole report."""
    spec = importlib.util.find_spec("plotly")
    if not spec or not spec.origin:
        raise AutotuneError("the report is drawn with plotly, which is not installed: pip install plotly")
    return Markup(
        Path(spec.origin).with_name("package_data").joinpath("plotly.min.js").read_text(encoding="utf-8")
    )


def _script_data(data: Any) -> Markup:
    """Escapes every "<", so that no text in the data can end the script element."""
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))
