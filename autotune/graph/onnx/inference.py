"""What the `onnx` package can tell of a node that we do not read: its shapes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from autotune.graph.ir import Tensor
from autotune.graph.onnx.structure import domain_of
from autotune.graph.onnx.types import dtype_name
from autotune.graph.sizes import Size

_LARGEST_HINT = 1024  # elements of a constant that shape inference is shown


def output_types(node: Any, inputs: Mapping[str, Tensor], opsets: Mapping[str, int]) -> Any:
    """By name, for those outputs that can be told. A symbolic size goes by its text."""
    try:
        types = {
            name: helper.make_tensor_type_proto(
                helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)),
                [size if isinstance(size, int) else str(size) for size in x.shape],
            )
            for name, x in inputs.items()
        }
        hints = {
            name: numpy_helper.from_array(x.array)
            for name, x in inputs.items()
            if x.is_constant and x.size <= _LARGEST_HINT
        }
        schema = onnx.defs.get_schema(node.op_type, opsets[domain_of(node)], domain_of(node))
        return onnx.shape_inference.infer_node_outputs(schema, node, types, hints)
    except Exception:  # an op of another domain, or inputs that are unknown or malformed
        return {}


def tensor_of(name: str, kind: Any, dims: Mapping[str, Size]) -> Tensor | None:
    """None unless that ONNX type fixes every size."""
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    sizes = tuple(
        dim.dim_value if dim.HasField("dim_value") else dims.get(dim.dim_param, -1)
        for dim in kind.tensor_type.shape.dim
    )
    if any(isinstance(size, int) and size < 0 for size in sizes):
        return None
    return Tensor(name, sizes, dtype_name(kind.tensor_type.elem_type))
