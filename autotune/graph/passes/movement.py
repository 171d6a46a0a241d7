"""Moves functions and layers past the views between them, so that they fuse."""

from autotune.graph.builder import Builder, replacing
from autotune.graph.ir import LAYERS, Graph, Links, Node, Tensor, absorb
from autotune.graph.passes.rewriting import rewrite
from autotune.graph.sizes import Size
from autotune.ops import FUNCTIONS

_MOST_FUNCTIONS = 4  # that are done for each part of a Concat


def hoist_functions(graph: Graph, links: Links) -> None:
    """f(view(x)) is view(f(x)), if all that f takes besides are numbers."""
    nodes: list[Node] = []
    moves: dict[Tensor, list[Node]] = {}  # from a function or a layer to that tensor, each with one use
    for node in graph.nodes:
        nodes.append(node)
        tensors = {x for x in node.inputs if x.scalar is None}
        if node.op in ("reshape", "transpose") and links.sole_producer(x := node.inputs[0]):
            if x in moves or links.producer(x, *FUNCTIONS, *LAYERS):
                moves[node.output] = [*moves.get(x, ()), node]
        elif node.op in FUNCTIONS and not node.quants and len(tensors) == 1:
            (x,) = tensors
            if x not in moves or x.shape != node.output.shape or not links.sole_producer(x):
                continue
            source = moves[x][0].inputs[0]
            y = Tensor(node.output.name, source.shape)
            numbers = [
                source if each is x else Tensor.constant(each.array.reshape(())) for each in node.inputs
            ]
            nodes[-1:], chain = [Node(node.op, numbers, y, node.names)], []
            for move in moves[x]:
                output = node.output if move is moves[x][-1] else Tensor(y.name, move.output.shape)
                chain.append(Node(move.op, [y], output, move.names, move.options))
                y = output
            nodes += chain
            moves[node.output] = chain
    graph.nodes = nodes


def reshape_before_products(graph: Graph, links: Links) -> None:
    """A Linear treats all rows alike, so it may as well have the shape that its readers want."""
    nodes = []
    for node in graph.nodes:
        layer = links.sole_producer(node.inputs[0], "linear") if node.op == "reshape" else None
        if layer and len(layer.inputs) == 1 and node.output.shape[-1:] == layer.output.shape[-1:]:
            x = layer.inputs[0]
            rows = Tensor(x.name, (*node.output.shape[:-1], x.shape[-1]), x.dtype)
            nodes.append(Node("reshape", [x], rows, node.names))
            absorb(node, layer, inputs=[rows], names=layer.names)
        nodes.append(node)
    graph.nodes = nodes


def split_at_concats(graph: Graph, links: Links) -> None:
    """Functions of a Concat of two slices, as in a rotary embedding, are done on each half where it lies."""
    read = {x for node in graph.nodes if node.op in FUNCTIONS for x in node.inputs if links.sole_producer(x)}

    def tree(node: Node, room: int) -> list[Node]:
        found = [node]
        for x in node.inputs:
            inner = links.sole_producer(x, *FUNCTIONS)
            if inner and not inner.quants and x.shape == node.output.shape and len(found) < room:
                found += tree(inner, room - len(found))
        return found

    def is_slice(x: Tensor) -> bool:
        function = links.sole_producer(x, "negative")
        return bool(links.producer(function.inputs[0] if function else x, "slice"))

    def split(b: Builder, node: Node) -> Tensor | None:
        if node.op not in FUNCTIONS or node.quants or node.output in read:
            return None
        functions = {each.output: each for each in tree(node, _MOST_FUNCTIONS)}
        joins = (links.sole_producer(x, "concat") for each in functions.values() for x in each.inputs)
        join = next((x for x in joins if x and len(x.inputs) == 2 and all(map(is_slice, x.inputs))), None)
        if not join:
            return None
        axis = join.options["axis"] - len(join.output.shape)
        length = join.output.shape[axis]
        if not isinstance(length, int) or node.output.shape[axis] != length:
            return None

        def half(x: Tensor, part: Tensor, start: Size) -> Tensor:
            if x is join.output:
                return part
            if each := functions.get(x):
                operands = [half(operand, part, start) for operand in each.inputs]
                return b.add(each.op, operands, replacing(x.shape, axis, part.shape[axis]))
            return (
                x if len(x.shape) < -axis or x.shape[axis] == 1 else b.slice(x, axis, start, part.shape[axis])
            )

        leaves = (x for each in functions.values() for x in each.inputs if len(x.shape) >= -axis)
        if any(x.shape[axis] not in (1, length) for x in leaves) or any(
            x.shape[axis:][:1] != (length,) for x in functions
        ):
            return None
        first, second = join.inputs
        return b.concat([half(node.output, first, 0), half(node.output, second, first.shape[axis])], axis)

    rewrite(graph, split)
