"""What a library and the tuner must agree on about workload files: their spelling and their limits."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

MAX_FILE_BYTES = 16 << 20
MAX_ENTRIES = 10_000  # with the sweeps expanded
MAX_COUNT = 10**15
MAX_PROBLEM_BYTES = 16 << 30

# A window's reference pads the image, and then goes over it once for each tap.
MAX_TAPS = 1 << 20
MAX_PADDED_VALUES = 1 << 32
MAX_WINDOW_READS = 1 << 40

_WINDOW_OPS = ("conv2d", "conv_transpose2d", "max_pool2d", "avg_pool2d")


def entry_text(entry: Mapping[str, Any]) -> str:
    """The entry's lines, after an empty one."""
    return "\n[[kernel]]\n" + "".join(f"{name} = {_value(value)}\n" for name, value in entry.items())


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


def excess(entry: Mapping[str, Any], output: Sequence[int], size: int) -> str | None:
    """The limit that a problem passes, if any. The entry is spelt out, and `size` is its arrays' bytes."""
    if size > MAX_PROBLEM_BYTES:
        return f"its arrays need more than the limit of {MAX_PROBLEM_BYTES >> 30} GiB"
    return _window_excess(entry, output) if entry["op"] in _WINDOW_OPS else None


def _window_excess(entry: Mapping[str, Any], output: Sequence[int]) -> str | None:
    axes = (0, 2, 3, 1) if entry["layout"] == "nchw" else range(4)
    image, places = ([shape[axis] for axis in axes] for shape in (entry["shape"], output))
    if entry["op"] == "conv_transpose2d":
        image, places = places, image
    kernel, padding = entry["kernel"], entry["padding"]
    if (taps := math.prod(kernel)) > MAX_TAPS:
        return f"its kernel has {taps:,} taps, but the limit is {MAX_TAPS:,}"
    height, width = (max(image[1 + axis] + sum(padding[axis::2]), kernel[axis]) for axis in (0, 1))
    if (values := image[0] * height * width * image[3]) > MAX_PADDED_VALUES:
        return f"its padded images hold {values:,} values, but the limit is {MAX_PADDED_VALUES:,}"
    if (reads := taps * math.prod(places[:3]) * image[3]) > MAX_WINDOW_READS:
        return f"its windows cover {reads:,} values in all, but the limit is {MAX_WINDOW_READS:,}"
    return None
