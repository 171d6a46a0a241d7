"""What the `onnx` package can tell of a node that we do not read: its value, or else its shapes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from autotune.graph.ir import Tensor
from autotune.graph.onnx.inputs import dtype_name

_LARGEST_HINT = 1024  # elements of a constant that shape inference is shown


def evaluate(node: Any, inputs: Mapping[str, Any], opsets: dict[str, int]) -> Any:
    """The outputs' values. A graph around the node makes the evaluator heed the model's opset."""
    sides = (
        [helper.make_empty_tensor_value_info(name) for name in names if name]
        for names in (inputs, node.output)
    )
    evaluator: Any = ReferenceEvaluator(helper.make_graph([node], "constant", *sides), opsets=opsets)
    return evaluator.run(None, inputs)


def output_types(node: Any, inputs: Mapping[str, Tensor], opsets: Mapping[str, int]) -> Any:
    """By name, for those outputs that can be told."""
    try:
        types = {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)), x.shape)
            for name, x in inputs.items()
        }
        hints = {
            name: numpy_helper.from_array(x.value)
            for name, x in inputs.items()
            if x.value is not None and x.size <= _LARGEST_HINT
        }
        schema = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
        return onnx.shape_inference.infer_node_outputs(schema, node, types, hints)
    except Exception:  # an op of another domain, or inputs that are unknown or malformed
        return {}


def tensor_of(name: str, kind: Any, dims: Mapping[str, int]) -> Tensor | None:
    """None unless that ONNX type fixes every size."""
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    sizes = tuple(
        dim.dim_value if dim.HasField("dim_value") else dims.get(dim.dim_param, -1)
        for dim in kind.tensor_type.shape.dim
    )
    if min(sizes, default=0) < 0:
        return None
    return Tensor(name, sizes, dtype_name(kind.tensor_type.elem_type))
