"""A function for each ONNX op that we run. It adds our nodes to the graph, and gives the op's outputs."""

from autotune.graph.onnx.readers import (
    blocks,
    control,
    convolutions,
    creation,
    dynamic,
    indexing,
    logic,
    movement,
    norms,
    pointwise,
    pools,
    products,
    quantized,
    recurrent,
    reductions,
    resizing,
    sampling,
    selection,
    sequences,
    signals,
    transformers,
)
from autotune.graph.onnx.readers.context import Context, Reader

_MODULES = (
    blocks,
    control,
    convolutions,
    creation,
    dynamic,
    indexing,
    logic,
    movement,
    norms,
    pointwise,
    pools,
    products,
    quantized,
    recurrent,
    reductions,
    resizing,
    sampling,
    selection,
    sequences,
    signals,
    transformers,
)

READERS: dict[str, Reader] = {op: reader for module in _MODULES for op, reader in module.READERS.items()}

__all__ = ["READERS", "Context"]
