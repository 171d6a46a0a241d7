"""A model's inputs, with their symbolic dimensions fixed."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import onnx

from autotune.core.dtypes import DTYPES
from autotune.graph.ir import Graph, Tensor
from autotune.util.errors import InputError

_ANONYMOUS = "?"  # some exporters give this name to every free dimension, equal or not


def dtype_name(element_type: int) -> str:
    try:
        return str(onnx.helper.tensor_dtype_to_np_dtype(element_type).name)
    except KeyError:
        return "unknown"


def read_inputs(graph: Graph, values: Sequence[Any], dims: Mapping[str, int], used: Container[str]) -> None:
    if len({value.name for value in values}) < len(values):
        raise InputError("two of its inputs have the same name")
    left_out = {value.name for value in values if value.name not in used and not _can_be_a_port(value)}
    graph.notes += [f"The input {name!r} is left out, since nothing reads it." for name in sorted(left_out)]
    values = [value for value in values if value.name not in left_out]
    shapes = {value.name: _sizes(value) for value in values}
    symbols = list(dict.fromkeys(x for shape in shapes.values() for x in shape if isinstance(x, str)))
    anonymous = [
        str(size)
        for value in values
        for size, dim in zip(shapes[value.name], value.type.tensor_type.shape.dim, strict=True)
        if dim.dim_param == _ANONYMOUS
    ]
    graph.dims = dict(dims)
    if anonymous and _ANONYMOUS in dims:
        graph.dims = dict.fromkeys(anonymous, graph.dims.pop(_ANONYMOUS)) | graph.dims
    for name in graph.dims:
        if name not in symbols:
            known = f"it has {', '.join(symbols)}" if symbols else "all are fixed"
            raise InputError(f"--dim {name}: the model has no such dimension; {known}")
    unfixed = [symbol for symbol in symbols if symbol not in graph.dims]
    inner = {size for shape in shapes.values() for size in shape[1:]}
    if unfixed and not (inner.isdisjoint(unfixed) and (len(unfixed) == 1 or set(unfixed) <= set(anonymous))):
        raise InputError(
            "it has symbolic dimensions; fix them with " + " ".join(f"--dim {s}=N" for s in unfixed)
        )
    for symbol in unfixed:
        graph.dims[symbol] = 1
        graph.notes.append(f"The batch dimension {symbol} is taken as 1; --dim {symbol}=N sets another size.")
    for value in values:
        shape = tuple(graph.dims[size] if isinstance(size, str) else size for size in shapes[value.name])
        graph.inputs.append(Tensor(value.name, shape, dtype_name(value.type.tensor_type.elem_type)))


def _can_be_a_port(value: Any) -> bool:
    kind = value.type.tensor_type
    return bool(kind.HasField("shape") and dtype_name(kind.elem_type) in DTYPES)


def _sizes(value: Any) -> list[int | str]:
    """A dimension that has neither a size nor a name is called after its input and axis."""
    if not value.type.tensor_type.HasField("shape"):
        raise InputError(f"the input {value.name!r} is no tensor, or has no shape")
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param
        if dim.dim_param not in ("", _ANONYMOUS)
        else f"{value.name}_{axis}"
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
    ]
