"""Removes the nodes that change nothing or repeat others, so that the other passes see through them."""

from autotune.graph.ir import Graph, Links, Node, Tensor
from autotune.graph.sizes import replaced
from autotune.ops import FUNCTIONS
from autotune.ops.reduce.axes import REDUCTIONS

_REPEATABLE = {
    *FUNCTIONS,
    *REDUCTIONS,
    "map",
    "iota",
    "sizes",
    "reshape",
    "transpose",
    "slice",
    "expand",
    "concat",
    "gather",
    "wrap_indices",
}


def drop_repeats(graph: Graph, links: Links) -> None:
    same: dict[Tensor, Tensor] = {}
    seen: dict[object, Tensor] = {}
    # A body names the tensors around it itself.
    kept = {x for node in graph.nodes if node.bodies for x in node.inputs}
    for node in graph.nodes:
        node.inputs = [same.get(x, x) for x in node.inputs]
        if node.op == "reshape" and (earlier := links.producer(node.inputs[0], "reshape")):
            node.inputs = [*earlier.inputs]
        if node.output in kept or node.op not in (*_REPEATABLE, "identity") or node.quants:
            continue
        if node.op in ("identity", "reshape") and node.inputs[0].shape == node.output.shape:
            same[node.output] = node.inputs[0]
        else:
            same[node.output] = seen.setdefault(_meaning(node), node.output)


def _meaning(node: Node) -> object:
    inputs = tuple((x.dtype, x.shape, x.array.tobytes()) if x.scalar is not None else x for x in node.inputs)
    return node.op, inputs, node.output.shape, node.output.dtype, repr(replaced(node.options, id))
