"""The norms over a tensor's last axes."""

import math
from functools import partial

from autotune.graph.ir import Tensor
from autotune.graph.onnx.readers.context import Context, Reader, axis_of
from autotune.ops.norm.norm import NORMS
from autotune.util.errors import InputError


def _norm(op: str, node: Context) -> Tensor:
    x, eps = node.floats(0), node.attributes.get("epsilon", 1e-5)
    if not eps >= 0:
        raise InputError(f"its epsilon is {eps}, but must be at least 0")
    axis = axis_of(node.attributes.get("axis", -1), len(x.shape))
    columns = math.prod(x.shape[axis:])
    given = {name: node.floats(i) for i, name in enumerate(NORMS[op].parameters, 1) if node.optional(i)}
    # The kernel takes parameters that are one row each. Any others are applied afterwards.
    are_rows = all(
        each.size == columns and each.shape[axis - len(x.shape) :] == x.shape[axis:]
        for each in given.values()
    )
    taken = {name: node.reshape(each, [columns]) for name, each in given.items() if are_rows}
    rows = node.reshape(x, (*x.shape[:axis], columns))
    y = node.reshape(node.add(op, [rows, *taken.values()], rows.shape, eps=eps, operands=[*taken]), x.shape)
    for name, each in () if are_rows else given.items():
        y = node.apply("multiply" if name == "weight" else "add", y, each)
    return y


READERS: dict[str, Reader] = {form.onnx_op: partial(_norm, op) for op, form in NORMS.items()}
