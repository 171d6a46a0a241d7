"""Times every variant of a space."""

import json
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from autotune.measure import Runner
from autotune.ops import Problem, Space, Variant
from autotune.search.records import Key, key
from autotune.search.rounds import ratio

_GROUP = 15  # variants that take turns with the default
# The fastest so many run so many more rounds, so that the top of the table is not just the luckiest.
_STAGES = ((None, 3), (300, 7), (60, 15), (_GROUP, 45))


def exhaust(runner: Runner, problem: Problem, space: Space) -> dict[Key, float]:
    """Each variant's time over the default's, on one thread. The best come first."""
    order: list[Variant] = list(space)
    ratios: dict[Key, float] = {}
    for places, rounds in _STAGES:
        field = order[:places]
        # Or a slow spell of the machine would fall on variants that are alike.
        random.Random(0).shuffle(field)
        for start in range(0, len(field), _GROUP):
            ratios |= race(runner, problem, space.default, field[start : start + _GROUP], rounds)
        order[:places] = sorted(field, key=lambda variant: ratios[key(variant)])
    return {key(variant): ratios[key(variant)] for variant in order}


def race(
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
    field = [geometric_mean(times) for times in zip(*rows.values(), strict=True)]
    scores = {name: ratio(times, field) for name, times in rows.items()}
    return {name: score / scores[key(default)] for name, score in scores.items()}


def save(path: Path, space: Space, ratios: dict[Key, float]) -> None:
    """The space, and thousandths of the default's time in the order of its variants: for tests to replay."""
    fields = {name: getattr(space, name) for name in ("default", "products", "favourites")}
    fields["ratios"] = [round(1000 * ratios[key(variant)]) for variant in space]
    path.write_text(json.dumps(fields, separators=(",", ":")) + "\n")
