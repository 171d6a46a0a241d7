"""An entry's sweep, as a report shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autotune.ops import Problem

_UNTITLED = ("sweep", "count", "expr", "inputs", "shapes")


@dataclass(frozen=True)
class Sweep:
    title: str  # the fields that stay fixed
    axes: dict[str, list[str]]  # each swept field's values
    problems: Sequence[Problem]  # for every combination of those, the last field changing fastest

    @classmethod
    def of(cls, table: Mapping[str, Any], problems: Sequence[Problem]) -> "Sweep":
        fixed = {name: _spelled(value) for name, value in table.items() if name not in _UNTITLED}
        subject = fixed.pop("name", None) or fixed.get("op", "")
        title = " ".join([subject, *(f"{name}={value}" for name, value in fixed.items() if name != "op")])
        return cls(
            title.strip(),
            {name: [*map(_spelled, values)] for name, values in table["sweep"].items()},
            problems,
        )


def _spelled(value: Any) -> str:
    if isinstance(value, list):
        return ("×" if all(isinstance(item, int | float) for item in value) else " ").join(
            map(_spelled, value)
        ) or "scalar"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value).strip()
