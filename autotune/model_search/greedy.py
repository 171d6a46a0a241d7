"""Orders assignments from the most exact to the fastest, if the layers' times and squared errors add up."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from autotune.graph.precisions import FLOAT, Assignment


class Option(NamedTuple):
    time: float
    variance: float  # the square of the outputs' error when this layer alone has it


def greedy_path(layers: Sequence[Mapping[str, Option]]) -> list[Assignment]:
    """Each changes the layer that saves the most time for the error that it adds."""
    moves = sorted(
        (price, index, number, name)
        for index, each in enumerate(layers)
        for number, (price, name) in enumerate(_moves(each))
    )
    current = [FLOAT] * len(layers)
    path = [tuple(current)]
    for _, index, _, name in moves:
        current[index] = name
        path.append(tuple(current))
    return path


def _moves(options: Mapping[str, Option]) -> Iterator[tuple[float, str]]:
    """Along the lower convex hull, so that each has a higher price than the one before."""
    now, least = options[FLOAT], 0.0
    while prices := [
        ((option.variance - now.variance) / (now.time - option.time), name)
        for name, option in options.items()
        if option.time < now.time
    ]:
        price, name = min(prices)
        now, least = options[name], max(price, least)
        yield least, name
