"""A plan as a workload entry: the problem whose winner its plan function would find."""

import importlib
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._arrays import DTYPES, Shape
from ._native import ffi, lib, read_shape, text
from ._options import PARAMETER_COUNTS

if TYPE_CHECKING:
    from ._plans import Plan

Entry: TypeAlias = dict[str, Any]


def entry_of(plan: "Plan", op: str, members: dict[str, Any]) -> Entry | None:
    """None if there is nothing to tune: the work is empty, or it is a user's op, which has listed shapes."""
    if op == "custom" or not (address := lib.tuned_plan_key(plan.handle)):
        return None
    if op == "elementwise":
        entry = {"op": op, **_elementwise(ffi.new("tuned_elementwise_desc *", members), plan.shape)}
        entry["out_dtype"] = plan.dtype.name
    else:
        struct, readers = importlib.import_module("._keys", __package__).KEYS[op]
        key = ffi.cast(struct, address)
        entry = {"op": op, **{name: _READERS[reader](key, name) for name, reader in readers.items()}}
    unsaid = ["other_dtype"] if entry.get("residual") is False else []
    names = ["dtype", "other_dtype", "out_dtype"]
    if "dtypes" not in entry and all(entry.get(name, "float32") == "float32" for name in names):
        unsaid = names
    return {name: value for name, value in entry.items() if name not in unsaid and value is not None}


def tuning_bytes(plan: "Plan", entry: Entry) -> int:
    """Of the arrays that tuning the entry takes. It broadcasts neither operand of a product."""
    if entry["op"] != "matmul":
        return int(lib.tuned_plan_bytes(plan.handle))
    m, n, k, each = entry["m"], entry["n"], entry["k"], np.dtype(entry.get("dtype", "float32")).itemsize
    return int(entry["batch"] * ((m + n) * k * each + m * n * plan.dtype.itemsize))


def _word(key: Any, name: str) -> str:
    enum = dict(ffi.typeof(key).item.fields)[name].type
    return str(enum.elements[getattr(key, name)]).removeprefix("TUNED_").lower()


def _axes(key: Any, name: str) -> list[int]:
    rank = key.shape.rank
    return [axis for axis in range(rank) if getattr(key, name) >> (rank - 1 - axis) & 1]


def _activation(key: Any, member: str) -> Any:
    """One that no entry can name is left out. The layer then gets the winner as its nearest."""
    activation = getattr(key, member)
    name = text(activation.name) if activation.name else ""
    count = PARAMETER_COUNTS.get(name, 0)
    parameters = [_shortest(value) for value in activation.parameters[0:count]]
    if not name or _function(name)._expr or any(map(math.isnan, parameters)):
        return None
    return (name, *parameters) if parameters else name


# By the `reader` of an attribute in core/attributes.py.
_READERS: dict[str, Callable[[Any, str], Any]] = {
    "plain": getattr,
    "dims": lambda key, name: read_shape(getattr(key, name)),
    "optional_dims": lambda key, name: read_shape(getattr(key, name)) or None,
    "items": lambda key, name: tuple(getattr(key, name)),
    "word": _word,
    "precision": lambda key, name: (
        _word(key, name).removeprefix("precision_") if getattr(key, name) else None
    ),
    "axes": _axes,
    "axis": lambda key, name: _axes(key, name)[0],
    "activation": _activation,
    "mode": lambda key, name: "bilinear" if getattr(key, name) else "nearest",
}


def _elementwise(desc: Any, output: Shape) -> Entry:
    """Its entry names the shapes as they were given, which the key does not hold."""
    function = _function(text(desc.function))
    names = function._arguments
    shapes = [read_shape(shape) for shape in desc.inputs[0 : len(names)]]
    dtypes = [
        desc.input_quants[i].dtype if desc.input_quants else lib.TUNED_FLOAT32 for i in range(len(names))
    ]
    if function._expr:
        entry = {"name": function.__name__, "expr": function._expr, "inputs": names, "shape": output}
        entry |= _exceptions("shapes", names, shapes, output)
    else:
        entry = {"op": function.__name__, **dict(zip(("shape", "other_shape"), shapes, strict=False))}
        entry |= _exceptions("shapes", names[2:], shapes[2:], entry.get("other_shape"))
    entry |= dict(zip(("dtype", "other_dtype"), map(_dtype, dtypes), strict=False))
    return entry | _exceptions("dtypes", names[2:], [*map(_dtype, dtypes[2:])], entry.get("other_dtype"))


def _exceptions(field: str, names: Sequence[str], values: Sequence[Any], usual: Any) -> Entry:
    table = {name: value for name, value in zip(names, values, strict=True) if value != usual}
    return {field: table} if table else {}


def _function(name: str) -> Any:
    return getattr(importlib.import_module("._functions", __package__), name)


def _dtype(dtype: int) -> str:
    return str(DTYPES[dtype].name)


def _shortest(value: float) -> float:
    """0.1 for the float32 that is nearest to it, rather than 0.10000000149011612."""
    short = float(np.format_float_scientific(np.float32(value)))
    return short if np.float32(short) == value else value
