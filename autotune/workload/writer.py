"""Problems as the text of a workload file."""

import json
from collections.abc import Mapping
from typing import Any

from autotune.ops import Problem


def workload_text(name: str, counts: Mapping[Problem, int]) -> str:
    lines = [f"name = {_value(name)}"]
    for problem, count in counts.items():
        lines += ["", "[[kernel]]", *(f"{key} = {_value(value)}" for key, value in problem.entry().items())]
        lines.append(f"count = {count}")
    return "\n".join(lines) + "\n"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value)
