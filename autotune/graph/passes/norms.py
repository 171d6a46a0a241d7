"""The sum before a norm becomes that norm's residual, so that one pass over memory does both."""

from autotune.graph.ir import Graph, Links
from autotune.ops.norm.norm import NORMS


def fuse_residuals(graph: Graph, links: Links) -> None:
    fused = set()
    for node in graph.nodes:
        add = links.producer(node.inputs[0], "add") if node.op in NORMS else None
        if not add or add.quants or add.inputs[0].shape != add.inputs[1].shape:
            continue
        # The norm moves up to the sum, since other readers of that may come before it.
        if all(parameter.is_constant for parameter in node.inputs[1:]):
            (x, residual), is_shared = add.inputs, not links.sole_producer(add.output)
            add.op, add.inputs, add.names = node.op, [x, *node.inputs[1:], residual], add.names + node.names
            add.options = node.options | {"operands": [*node.options["operands"], "residual"]}
            add.output, add.more_outputs = node.output, [add.output] * is_shared
            fused.add(node)
    graph.nodes = [node for node in graph.nodes if node not in fused]
