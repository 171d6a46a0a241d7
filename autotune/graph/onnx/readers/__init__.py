"""A function for each ONNX op that we run. It adds our nodes to the graph, and gives the op's output."""

from autotune.graph.onnx.readers import layers, movement, norms, pointwise, quantized, reductions
from autotune.graph.onnx.readers.context import Context, Reader

READERS: dict[str, Reader] = {
    **layers.READERS,
    **movement.READERS,
    **norms.READERS,
    **pointwise.READERS,
    **quantized.READERS,
    **reductions.READERS,
}

__all__ = ["READERS", "Context"]
