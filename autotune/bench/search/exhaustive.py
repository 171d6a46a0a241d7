"""Times every variant of a space."""

import json
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from autotune.core.problem import Problem
from autotune.core.space import Space, Variant
from autotune.measure import Runner
from autotune.search.records import Key, key
from autotune.search.rounds import ratio

_GROUP = 15  # variants that run interleaved with the default
# Pairs of (how many of the fastest, rounds). Timing the best again keeps lucky variants off the top.
_STAGES = ((None, 3), (300, 7), (60, 15), (_GROUP, 45))


def exhaust(runner: Runner, problem: Problem, space: Space) -> dict[Key, float]:
    """Each variant's time over the default's, on one thread. The best come first."""
    order: list[Variant] = list(space)
    ratios: dict[Key, float] = {}
    for count, rounds in _STAGES:
        fastest = order[:count]
        # Shuffle, so that a slow period of the machine does not hit a group of similar variants.
        random.Random(0).shuffle(fastest)
        for start in range(0, len(fastest), _GROUP):
            ratios |= compare(runner, problem, space.default, fastest[start : start + _GROUP], rounds)
        order[:count] = sorted(fastest, key=lambda variant: ratios[key(variant)])
    return {key(variant): ratios[key(variant)] for variant in order}


def compare(
    runner: Runner,
    problem: Problem,
    default: Variant,
    variants: Sequence[Variant],
    rounds: int,
    threads: int = 1,
) -> dict[Key, float]:
    """Times over the default's. Each is compared with its whole round, which is steadier than one batch."""
    unique = {key(variant): variant for variant in (default, *variants)}
    rows = dict(zip(unique, runner.time(problem, threads, list(unique.values()), rounds), strict=True))
    round_means = [geometric_mean(times) for times in zip(*rows.values(), strict=True)]
    scores = {name: ratio(times, round_means) for name, times in rows.items()}
    return {name: score / scores[key(default)] for name, score in scores.items()}


def save(path: Path, space: Space, ratios: dict[Key, float]) -> None:
    """The space, and thousandths of the default's time in the order of its variants: for tests to replay."""
    fields = {name: getattr(space, name) for name in ("default", "products", "favourites")}
    fields["ratios"] = [round(1000 * ratios[key(variant)]) for variant in space]
    path.write_text(json.dumps(fields, separators=(",", ":")) + "\n")
