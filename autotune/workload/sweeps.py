"""An entry's sweep: the entries that it stands for, and how a report shows it."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autotune.ops import Problem
from autotune.runtime._workloads import MAX_ENTRIES
from autotune.util.errors import InputError
from autotune.workload.values import spell

_UNTITLED = ("sweep", "count", "expr", "inputs", "shapes")


@dataclass(frozen=True)
class Sweep:
    title: str  # the fields that stay fixed
    axes: dict[str, list[str]]  # each swept field's values
    problems: Sequence[Problem]  # for every combination of those, the last field changing fastest

    @classmethod
    def of(cls, table: Mapping[str, Any], problems: Sequence[Problem]) -> "Sweep":
        fixed = {name: _label(value) for name, value in table.items() if name not in _UNTITLED}
        subject = fixed.pop("name", None) or fixed.get("op", "")
        title = " ".join([subject, *(f"{name}={value}" for name, value in fixed.items() if name != "op")])
        return cls(
            title.strip(),
            {name: [*map(_label, values)] for name, values in table["sweep"].items()},
            problems,
        )


def expand(table: dict[str, Any], room: int) -> list[dict[str, Any]]:
    """An entry for each combination of the swept values, of which there may be `room` at the most."""
    fixed = {name: value for name, value in table.items() if name != "sweep"}
    sweep = table.get("sweep", {})
    if not isinstance(sweep, dict):
        raise InputError(f"sweep = {spell(sweep)} names no field; write it as sweep.m = [1, 8]")
    for name, values in sweep.items():
        if not name.isidentifier():
            raise InputError(f"sweep names {spell(name)}, which is no field")
        if not isinstance(values, list) or not values:
            raise InputError(f"sweep.{name} = {spell(values)} is not a list of one or more values")
        if name in fixed:
            raise InputError(f"both {name} and sweep.{name} are given; keep one")
    if math.prod(map(len, sweep.values())) > room:
        raise InputError(f"with sweeps expanded, the file passes the limit of {MAX_ENTRIES:,} entries")
    return [fixed | dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def _label(value: Any) -> str:
    if isinstance(value, list):
        separator = "×" if all(isinstance(item, int | float) for item in value) else " "
        return separator.join(map(_label, value)) or "scalar"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value).strip()
