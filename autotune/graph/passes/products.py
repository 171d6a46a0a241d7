"""Linear layers that read the same tensor become one: a block's Q, K and V, or the halves of a gate."""

from collections import defaultdict

import numpy as np

from autotune.graph.builder import Builder
from autotune.graph.ir import Graph, Links, Node, Tensor, Weights
from autotune.ops import FUNCTIONS

_VIEWS = ("reshape", "transpose", "slice")


def merge_products(graph: Graph, links: Links) -> None:
    readers: defaultdict[Tensor, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        for x in node.inputs:
            readers[x].append(node)
    outputs = {y for _, y in graph.outputs}

    def takes_strides(x: Tensor) -> bool:
        """Else each part would be copied out again."""
        return x not in outputs and all(
            takes_strides(node.output)
            if node.op in _VIEWS
            else node.op in (*FUNCTIONS, "attention", "concat", "rms_norm", "layer_norm")
            for node in readers[x]
        )

    def can_merge(node: Node) -> bool:
        if node.op != "linear" or len(node.inputs) > 1 or node.quants or not takes_strides(node.output):
            return False
        # A gate's activation costs nothing in the product that follows it.
        activation = node.options.get("activation")
        return not activation or (
            isinstance(activation, str) and [each.op for each in readers[node.output]] == ["multiply"]
        )

    groups: defaultdict[Tensor, list[Node]] = defaultdict(list)
    for node in filter(can_merge, graph.nodes):
        groups[node.inputs[0]].append(node)
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        group = groups.get(node.inputs[0], []) if node.op == "linear" else []
        if len(group) < 2 or node not in group:
            graph.nodes.append(node)
        elif node is group[0]:
            _add_merged(graph, group)


def _add_merged(graph: Graph, layers: list[Node]) -> None:
    parts, first = [layer.weights for layer in layers if layer.weights], layers[0]
    weight, bias = (
        np.concatenate([each.weight.array for each in parts]),
        np.concatenate([each.bias for each in parts]),
    )
    whole = Tensor(first.output.name, (*first.output.shape[:-1], len(bias)))
    names = list(dict.fromkeys(name for layer in layers for name in layer.names))
    graph.nodes.append(
        Node("linear", first.inputs, whole, names, weights=Weights(Tensor.constant(weight), bias))
    )
    start = 0
    for layer in layers:
        b, count = Builder(graph, layer.names[-1]), int(layer.output.shape[-1])
        part = b.slice(whole, -1, start, count)
        if activation := layer.options.get("activation"):
            b.apply(activation, part)
        graph.nodes[-1].output, start = layer.output, start + count
