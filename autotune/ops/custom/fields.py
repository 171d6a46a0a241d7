"""The values of a user's fields: their defaults, and their spelling in labels and in C."""

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Any


def default_of(field: dataclasses.Field[Any]) -> Any:
    """None if it has none, or one that no workload could write."""
    value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    if field.type in (float, "float") and type(value) is int:
        return float(value)  # as the workload's own values are read
    try:
        return json.loads(json.dumps(value))
    except (TypeError, ValueError):
        return None


def word(value: Any) -> str:
    """Without spaces, and without anything that could end a comment in C."""
    if isinstance(value, str) and re.fullmatch(r"(?!(true|false|null)$)[A-Za-z_][\w.-]*", value, re.ASCII):
        return value
    text = json.dumps(value, separators=(",", ":"), sort_keys=True)
    return re.sub(r"[ *?]", lambda found: f"\\u{ord(found[0]):04x}", text)


def spell(values: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={x if isinstance(x, str) else word(x)}" for name, x in values.items())
