"""The data of the heat maps and the rooflines. The scripts in assets/ draw them."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from autotune.core.manifest import Manifest, SweepRecord
from autotune.report.gain import Gain
from autotune.report.rows import Row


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
        title = f"{sweep.title} by {across}" if sweep.title and len(sweep.axes) > 1 else f"By {across}"
        chart = maps.setdefault(
            key, {"title": title, "threads": sweep.threads, "columns": columns, "rows": [], "cells": []}
        )
        chart["rows"] += labels
        chart["cells"] += [[_cell(index, by_index.get(index)) for index in line] for line in cells]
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


def _cell(index: int, row: Row | None) -> dict[str, Any]:
    gains = {"default": row.gain, "peer": row.gain_over(), "threads": row.scaling} if row else {}
    return {"index": index} | {rival: gain_data(gain) for rival, gain in gains.items() if gain}


def gain_data(gain: Gain) -> dict[str, Any]:
    return {"ratio": gain.measured, "noise": gain.measured_noise, "isNoise": gain.is_noise}


def rooflines(manifest: Manifest, rows: Sequence[Row]) -> list[dict[str, Any]]:
    """One for each thread count, with no peaks where they were not measured."""
    return [
        {
            "threads": threads,
            "peaks": manifest.machine.peaks.get(threads),
            "points": [
                {
                    "index": row.index,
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
        for threads in manifest.thread_counts
    ]
