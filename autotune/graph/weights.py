"""A layer's constant weights."""

from dataclasses import replace

import numpy as np

from autotune.graph.builder import Builder
from autotune.graph.ir import Integers, Tensor, Weights
from autotune.ops import Array


def weights_of(node: Builder, weight: Tensor, factor: float = 1.0) -> Weights:
    """From a constant with its output channels first. It keeps its integers if int8 can hold them."""
    node.graph.budget.spend([max(weight.size, weight.shape[0])])  # each layer stores its own, even if shared
    if factor != 1 and (source := weight.integers):
        weight = Tensor.of_integers(replace(source, scale=source.scale * np.float32(factor)))
    elif factor != 1:
        weight = node.apply("multiply", weight, factor)
    symmetric = (
        _symmetric(weight.integers) if weight.integers and weight.size and not weight.integers.repeats else ()
    )
    return Weights(weight, np.zeros(int(weight.shape[0]), np.float32), *symmetric)


def _symmetric(source: Integers) -> tuple[Array, ...]:
    """The int8 weights and each output channel's scale, or nothing if there are no such.

    It works on views and reductions, since the weights may be large.
    """
    values, axes = source.values, tuple(range(1, source.values.ndim))
    scale, zero_point = (np.broadcast_to(x, values.shape) for x in (source.scale, source.zero_point))
    least, most = scale.min(axes), scale.max(axes)
    if not ((least == most) & (least >= 0) & np.isfinite(most)).all():
        return ()
    if values.dtype == np.int8 and not source.zero_point.any():
        return values, most
    integers = np.empty(values.shape, np.int8)
    for first in range(0, len(values), rows := max(1, (1 << 20) // values[0].size)):
        steps = values[first : first + rows].astype(np.int64) - zero_point[first : first + rows]
        if steps.min() < -128 or steps.max() > 127:
            return ()
        integers[first : first + rows] = steps
    return integers, most
