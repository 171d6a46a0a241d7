"""Measures for each chain whether it is faster in bands, and how high they should be."""

from collections.abc import Mapping

import numpy as np

from autotune.model_search.probe import Case, Probe, interleaved

_MOST_ROUNDS = 15
_NOTABLE = 0.98  # of the time that the steps take whole


def settings_of(probe: Probe, rows: Mapping[int, int]) -> list[int]:
    """From the band of each chain, by its first step."""
    return [rows.get(index, 0) for index in range(len(probe.program.steps))]


def best_bands(probe: Probe, case: Case, seconds: float) -> dict[int, int]:
    """The rows for each chain that gains, by its first step. One run tries a height in all chains at once."""
    chains = probe.program.chains
    if not chains or not case.affords(1 + len(chains[0].heights), seconds):
        return {}
    heights = [
        {},
        *({x.first: x.heights[number] for x in chains} for number in range(len(chains[0].heights))),
    ]
    times = np.array(
        interleaved([(probe, settings_of(probe, each)) for each in heights], case, seconds, _MOST_ROUNDS)
    )
    found = {}
    for chain in chains:
        whole, *fused = times[..., chain.indices].sum(-1)
        if whole.all() and (ratios := np.median(fused / whole, 1)).min() < _NOTABLE:
            found[chain.first] = chain.heights[ratios.argmin()]
    return found
