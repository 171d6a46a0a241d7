"""A model's inputs, with their symbolic dimensions fixed."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from autotune.graph.ir import Graph, Tensor
from autotune.util.errors import InputError


def dtype_name(element_type: int) -> str:
    try:
        return str(onnx.helper.tensor_dtype_to_np_dtype(element_type).name)
    except KeyError:
        return "unknown"


def read_inputs(graph: Graph, values: Sequence[Any], dims: Mapping[str, int]) -> None:
    shapes = {value.name: _sizes(value) for value in values}
    if len(shapes) < len(values):
        raise InputError("two of its inputs have the same name")
    symbols = list(
        dict.fromkeys(size for shape in shapes.values() for size in shape if isinstance(size, str))
    )
    for name in dims:
        if name not in symbols:
            known = f"it has {', '.join(symbols)}" if symbols else "all are fixed"
            raise InputError(f"--dim {name}: the model has no such dimension; {known}")
    graph.dims = dict(dims)
    unfixed = [symbol for symbol in symbols if symbol not in dims]
    leading = [symbol for symbol in unfixed if all(symbol not in shape[1:] for shape in shapes.values())]
    if len(unfixed) == len(leading) == 1:
        graph.dims[unfixed[0]] = 1
        graph.notes.append(
            f"The batch dimension {unfixed[0]} is taken as 1; --dim {unfixed[0]}=N sets another size."
        )
    elif unfixed:
        raise InputError(
            "it has symbolic dimensions; fix them with " + " ".join(f"--dim {s}=N" for s in unfixed)
        )
    for value in values:
        shape = tuple(graph.dims[size] if isinstance(size, str) else size for size in shapes[value.name])
        graph.inputs.append(Tensor(value.name, shape, dtype_name(value.type.tensor_type.elem_type)))


def _sizes(value: Any) -> list[int | str]:
    """A dimension that has neither a size nor a name is called after its input and axis."""
    if not value.type.tensor_type.HasField("shape"):
        raise InputError(f"the input {value.name!r} is no tensor, or has no shape")
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{value.name}_{axis}"
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
    ]
