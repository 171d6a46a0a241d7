"""A model's inputs, with a symbol for each free dimension."""

from collections.abc import Container, Sequence
from typing import Any

from autotune.core.dtypes import DTYPES
from autotune.graph.onnx.types import dtype_name
from autotune.graph.ports import Declared
from autotune.util.errors import InputError

_ANONYMOUS = "?"  # some exporters give this name to every free dimension, equal or not


def declared_inputs(values: Sequence[Any], used: Container[str]) -> tuple[list[Declared], list[str]]:
    """With notes for the user."""
    if len({value.name for value in values}) < len(values):
        raise InputError("two of its inputs have the same name")
    left_out = {value.name for value in values if value.name not in used and not _can_be_a_port(value)}
    notes = [f"The input {name!r} is left out, since nothing reads it." for name in sorted(left_out)]
    return [_declared(value) for value in values if value.name not in left_out], notes


def _can_be_a_port(value: Any) -> bool:
    kind = value.type.tensor_type
    return bool(kind.HasField("shape") and dtype_name(kind.elem_type) in DTYPES)


def _declared(value: Any) -> Declared:
    """A dimension that has neither a size nor a name is called after its input and axis."""
    kind = value.type.tensor_type
    if not kind.HasField("shape"):
        raise InputError(f"the input {value.name!r} is no tensor, or has no shape")
    dims: list[int | str] = []
    for axis, dim in enumerate(kind.shape.dim):
        is_named = dim.dim_param not in ("", _ANONYMOUS)
        dims.append(
            dim.dim_value if dim.dim_value > 0 else dim.dim_param if is_named else f"{value.name}_{axis}"
        )
    anonymous = [str(dims[axis]) for axis, dim in enumerate(kind.shape.dim) if dim.dim_param == _ANONYMOUS]
    return Declared(value.name, dtype_name(kind.elem_type), tuple(dims), tuple(anonymous))
