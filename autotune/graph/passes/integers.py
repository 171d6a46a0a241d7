"""Q and DQ, into the kernels between them. An op reads the integers itself, so a DQ may have many readers."""

import numpy as np

from autotune.core.dtypes import BYTE_TYPES, PRECISIONS
from autotune.graph.ir import LAYERS, Graph, Links, Node, Tensor, absorb
from autotune.graph.passes.epilogues import activation_of
from autotune.graph.sizes import typical
from autotune.ops import FUNCTIONS, activation
from autotune.ops.quant import Quant

_RENAMES = ("reshape", "transpose", "slice")
_MOVES = (*_RENAMES, "concat", "pad")


def move_roundings(graph: Graph, links: Links) -> None:
    """Moving data changes no value, so it is done on the bytes: Q goes before it, and DQ after."""
    nodes: list[Node] = []
    for node in graph.nodes:
        nodes += _hoisted(node, links) if node.op == "quantize" else [node]
    graph.nodes = nodes
    graph.prune()
    nodes, links = [], Links(graph)
    for node in graph.nodes:
        if node.op in _RENAMES and (source := links.producer(node.inputs[0], "dequantize")):
            moved = Tensor(node.output.name, node.output.shape, source.inputs[0].dtype)
            nodes.append(Node(node.op, source.inputs, moved, node.names, node.options))
            absorb(node, source, inputs=[moved])
        nodes.append(node)
    graph.nodes = nodes


def _hoisted(node: Node, links: Links) -> list[Node]:
    quant, pending, done = node.options["quant"], [node], []
    while pending:
        done.append(node := pending.pop())
        if not (move := links.sole_producer(node.inputs[0], *_MOVES)):
            continue
        rounded = [Tensor(x.name, x.shape, quant.dtype) for x in move.inputs]
        pending += [
            Node("quantize", [x], y, node.names, node.options)
            for x, y in zip(move.inputs, rounded, strict=True)
        ]
        fill = {"fill": quant.round(move.options["fill"])} if move.op == "pad" else {}
        absorb(node, move, inputs=rounded, options=move.options | fill, names=move.names)
    return done[::-1]


def quantize_layers(graph: Graph, links: Links) -> None:
    for node in graph.nodes:
        if node.weights and node.weights.integers is not None:
            source = links.producer(node.inputs[0], "dequantize")
            if source and node.weights.integers[0].size * source.options["quant"].reach * 128 < 2**31:
                node.inputs, node.quants = list(source.inputs), [source.options["quant"], Quant()]
        elif node.op == "quantize" and (last := links.sole_producer(node.inputs[0])):
            function = activation_of(last)
            layer = links.sole_producer(last.inputs[0]) if function else last
            if layer and layer.weights and layer.quants and layer.output.dtype == "float32":
                options = layer.options | ({"activation": function} if function else {})
                node.names = last.names
                absorb(node, layer, options=options, quants=[layer.quants[0], node.options["quant"]])


def split_clamps(graph: Graph, links: Links) -> None:
    """Rounding keeps order, so Q(clamp(x)) is Q(clamp(DQ(Q(x)))). Its outer part is then a table."""
    nodes = []
    for node in graph.nodes:
        clamp = links.sole_producer(node.inputs[0], *FUNCTIONS) if node.op == "quantize" else None
        function = activation_of(clamp) if clamp else None
        if clamp and function and activation.is_clamp(function) and _is_byte_sum(clamp.inputs[0], links):
            x = clamp.inputs[0]
            rounded, restored, clamped = (
                Tensor(x.name, x.shape, dtype) for dtype in (node.output.dtype, x.dtype, x.dtype)
            )
            nodes += [
                Node("quantize", [x], rounded, node.names, node.options),
                Node("dequantize", [rounded], restored, [], node.options),
                Node(clamp.op, [restored, *clamp.inputs[1:]], clamped, clamp.names),
            ]
            node.inputs = [clamped]
        nodes.append(node)
    graph.nodes = nodes


def _is_byte_sum(tensor: Tensor, links: Links) -> bool:
    """Any other sum gains nothing, and may be a NaN, which has no place in the order."""
    add = links.sole_producer(tensor, "add")
    sources = [_source(x, links) for x in add.inputs] if add else [None]
    return all(source and source[1].dtype in BYTE_TYPES for source in sources)


def quantize_others(graph: Graph, links: Links) -> None:
    """Functions, means and pools whose inputs all come from integers, or are constant."""
    for node in graph.nodes:
        ops = (*FUNCTIONS, "mean", "max_pool2d", "avg_pool2d")
        inner = links.sole_producer(node.inputs[0], *ops) if node.op == "quantize" else None
        sources = [found for x in inner.inputs if (found := _source(x, links))] if inner else []
        if inner and len(sources) == len(inner.inputs):
            if inner.op not in FUNCTIONS and sources[0][1].dtype not in BYTE_TYPES:
                continue
            if inner.op == "multiply":  # a gate is quicker in second place
                sources.sort(key=lambda source: -typical(source[0].size))
            quants = [*(quant for _, quant in sources), node.options["quant"]]
            node.names = []
            absorb(node, inner, inputs=[x for x, _ in sources], quants=quants)


def _source(tensor: Tensor, links: Links) -> tuple[Tensor, Quant] | None:
    if node := links.producer(tensor, "dequantize"):
        return node.inputs[0], node.options["quant"]
    given = tensor.integers
    if given and given.scale.size == given.zero_point.size == 1:
        quant = Quant(given.values.dtype.name, given.scale.item(), given.zero_point.item())
        if quant.dtype in BYTE_TYPES and 0 < quant.scale < np.inf:
            return Tensor.constant(given.values), quant
    return (tensor, Quant()) if tensor.is_constant else None


def _is_quantized(node: Node) -> bool:
    """A cast of bytes to float32, as of an image, is no quantization."""
    quant = node.options.get("quant")
    return bool(node.quants or (quant and quant != Quant(quant.dtype)))


def float_layer_notes(graph: Graph) -> list[str]:
    """Falling back to float32 is what makes quantized models slow, so it is never silent."""
    layers = [node for node in graph.all_nodes() if node.op in (*LAYERS, "matmul")]
    floats = [
        node
        for node in layers
        if node.inputs[0].dtype == "float32"
        and PRECISIONS[node.options.get("precision", "float32")].arithmetic == "float32"
    ]
    if not floats or not any(map(_is_quantized, graph.all_nodes())):
        return []
    return [
        f"{len(floats)} of this quantized model's {len(layers)} layers run in float32, "
        f"the first of them {floats[0].names[0]!r}. "
        "For int8, a layer needs a quantized input, and constant weights that are symmetric."
    ]
