"""Races the tuned model against the default one, since kernels that won alone may not win together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np
from msgspec.structs import replace

from autotune.core.manifest import RaceRecord
from autotune.graph.chains import Band
from autotune.model_search.fusion import best_bands, settings_of
from autotune.model_search.probe import Case, Probe, interleaved, shares

_BANDS_SHARE = 0.6  # of the time
_MOST_ROUNDS = 31


@dataclass(frozen=True)
class Outcome:
    races: list[RaceRecord]
    bands: dict[str, list[Band]]  # by the name of their chain
    ships_defaults: bool


def race(default: Probe, narrow: Probe, tuned: Probe, cases: Sequence[Case], seconds: float) -> Outcome:
    """`narrow` has the chosen precisions and the default variants, and `tuned` has the winners too."""
    races, bands = [], defaultdict[str, list[Band]](list)
    for case, each in shares(cases, seconds):
        rows = best_bands(tuned, case, _BANDS_SHARE * each)
        races.append(record := _race(default, narrow, tuned, rows, case, (1 - _BANDS_SHARE) * each))
        rows = rows if record.with_fusion < record.with_tiles else {}
        for chain in tuned.program.chains:
            bands[chain.name].append(
                Band(case.threads, chain.elements(case.size.values), rows.get(chain.first, 0))
            )
    if races and geometric_mean(each.with_fusion / each.with_precision for each in races) > 1:
        return Outcome(
            [replace(x, with_tiles=x.with_precision, with_fusion=x.with_precision) for x in races], {}, True
        )
    return Outcome(races, {name: each for name, each in bands.items() if any(x.rows for x in each)}, False)


def _race(
    default: Probe, narrow: Probe, tuned: Probe, rows: Mapping[int, int], case: Case, seconds: float
) -> RaceRecord:
    whole, fused = (tuple(settings_of(tuned, each)) for each in ({}, rows))
    entries = [(default, None), (narrow, None), (tuned, whole), (tuned, fused)]
    runs = list(dict.fromkeys(entries))
    totals = dict(zip(runs, (x.sum(1) for x in interleaved(runs, case, seconds, _MOST_ROUNDS)), strict=True))
    # Ratios within a round cancel the machine's drift.
    base = totals[entries[1]]
    times = [float(np.median(base) * np.median(totals[each] / base)) for each in entries]
    return RaceRecord(
        threads=case.threads,
        dims=dict(case.size.dims),
        default=times[0],
        with_precision=times[1],
        with_tiles=times[2],
        with_fusion=min(times[2:]),
    )
