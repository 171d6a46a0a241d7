"""Removes the nodes that change nothing, so that the other passes see through them."""

from autotune.graph.ir import Graph, Links, Tensor


def drop_identities(graph: Graph, links: Links) -> None:
    same: dict[Tensor, Tensor] = {}
    # A body names the tensors around it itself.
    kept = {x for node in graph.nodes if node.bodies for x in node.inputs}
    for node in graph.nodes:
        node.inputs = [same.get(x, x) for x in node.inputs]
        if node.op == "identity" and node.output not in kept:
            same[node.output] = node.inputs[0]
