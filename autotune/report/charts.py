"""The data of the heat maps and the rooflines. The scripts in assets/ draw them."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from autotune.core.manifest import Manifest, SweepRecord
from autotune.report.rows import Gain, Row
from autotune.util.units import plural


def heat_maps(manifest: Manifest, rows: Sequence[Row]) -> list[dict[str, Any]]:
    """A map for each sweep. Sweeps of one field over the same values become the rows of one map."""
    by_index = {row.index: row for row in rows}
    maps: dict[object, dict[str, Any]] = {}
    for number, sweep in enumerate(manifest.sweeps):
        if not sweep.axes or len(sweep.kernels) != math.prod(map(len, sweep.axes.values())):
            continue
        across, labels, cells = _arrange(sweep)
        columns = sweep.axes[across]
        key = (sweep.threads, across, *columns) if len(sweep.axes) == 1 else number
        subject = f"{sweep.title} by {across}" if sweep.title and len(sweep.axes) > 1 else f"By {across}"
        title = f"{subject}, {plural(sweep.threads, 'thread')}"
        chart = maps.setdefault(
            key, {"title": title, "columns": columns, "rows": [], "default": [], "peer": []}
        )
        chart["rows"] += labels
        for line in cells:
            found = [by_index.get(index) for index in line]
            chart["default"].append([_cell(row.gain) if row else None for row in found])
            chart["peer"].append([_cell(row.gain_over()) if row else None for row in found])
    for chart in maps.values():
        if len(chart["rows"]) == 1:
            chart |= {"title": f"{chart['rows'][0]}: {chart['title'].removeprefix('By ')}", "rows": [""]}
    return list(maps.values())


def _arrange(sweep: SweepRecord) -> tuple[str, list[str], list[list[int]]]:
    """The last field that holds sizes gives the columns, and each combination of the others a row."""
    names = list(sweep.axes)
    across = next((name for name in reversed(names) if sweep.axes[name][0][:1].isdigit()), names[-1])
    lines: dict[tuple[int, ...], list[int]] = {}
    places = product(*(range(len(values)) for values in sweep.axes.values()))
    for place, kernel in zip(places, sweep.kernels, strict=True):
        line = tuple(i for name, i in zip(names, place, strict=True) if name != across)
        lines.setdefault(line, []).append(kernel)
    down = [name for name in names if name != across]
    labels = [
        " ".join(
            ("" if name == "op" else f"{name} ") + sweep.axes[name][i]
            for name, i in zip(down, place, strict=True)
        )
        for place in lines
    ]
    return across, [label or sweep.title for label in labels], list(lines.values())


def _cell(gain: Gain | None) -> float | None:
    return round(gain.shown, 3) if gain else None


def rooflines(manifest: Manifest, rows: Sequence[Row]) -> list[dict[str, Any]]:
    return [
        {
            "title": plural(threads, "thread"),
            "peaks": peaks,
            "points": [
                {
                    "label": k.label,
                    "flops": k.flops,
                    "bytes": k.bytes,
                    "seconds": k.seconds,
                    "integer": k.integer,
                }
                for row in rows
                if (k := row.kernel).threads == threads and k.seconds and k.bytes
            ],
        }
        for threads, peaks in sorted(manifest.machine.peaks.items())
    ]
