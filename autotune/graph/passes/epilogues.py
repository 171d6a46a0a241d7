"""Activations and residuals, into the float32 layer before them."""

import math

from autotune.graph.ir import LAYERS, Graph, Links, Node, absorb
from autotune.ops import FUNCTIONS
from autotune.ops.activation import Activation

_GATED = {"sigmoid": "silu", "hardsigmoid": "hardswish"}


def activation_of(node: Node) -> Activation:
    """The node as a layer's activation, if it can be one."""
    if node.op not in FUNCTIONS or node.quants or node.output.shape != node.inputs[0].shape:
        return None
    parameters = [value for x in node.inputs[1:] if (value := x.scalar) is not None and not math.isnan(value)]
    if len(node.inputs) == 1:
        return node.op
    is_whole = node.op in ("clip", "leaky_relu") and len(parameters) == len(node.inputs) - 1
    return (node.op, *parameters) if is_whole and parameters == sorted(parameters) else None


def recognise_activations(graph: Graph, links: Links) -> None:
    """x * sigmoid(x) is SiLU, and likewise hardswish."""
    for node in graph.nodes:
        for index in (0, 1) if node.op == "multiply" else ():
            gate = links.sole_producer(node.inputs[index], *_GATED)
            if gate and gate.inputs[0] is node.inputs[1 - index]:
                absorb(node, gate, op=_GATED[gate.op])
                break


def fuse_epilogues(graph: Graph, links: Links) -> None:
    for node in graph.nodes:
        if activation := activation_of(node):
            layer = links.sole_producer(node.inputs[0], *LAYERS, "batchnorm")
            if layer and "activation" not in layer.options and layer.output.dtype == "float32":
                absorb(node, layer, options=layer.options | {"activation": activation})
        elif node.op == "add" and not node.quants and node.inputs[0].shape == node.inputs[1].shape:
            _fuse_residual(node, links)


def _fuse_residual(node: Node, links: Links) -> None:
    for index in (0, 1):
        layer = links.sole_producer(node.inputs[index], *LAYERS)
        if layer and len(layer.inputs) == 1 and "activation" not in layer.options and not layer.quants:
            absorb(node, layer, inputs=[*layer.inputs, node.inputs[1 - index]])
            return
