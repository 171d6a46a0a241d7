"""Keeps a file's numbers as narrow as it has them: in dynamically quantized layers, weights and tables."""

import numpy as np

from autotune.graph.builder import Builder
from autotune.graph.ir import Graph, Links, Node, Tensor
from autotune.graph.narrow_weights import Blocks, halves_of
from autotune.graph.passes.rewriting import rewrite
from autotune.ops.gemm.precision import in_blocks

_MOST_FACTORS = 4


def fuse_dynamic_layers(graph: Graph, links: Links) -> None:
    """Integer sums, cast and multiplied by their input's scale, are one layer on that input's floats."""
    fused = set[Tensor]()

    def factors(x: Tensor, room: int) -> list[Tensor]:
        node = links.producer(x, "multiply") if room and x not in fused else None
        return [y for each in node.inputs for y in factors(each, room - 1)] if node else [x]

    def layer(b: Builder, node: Node) -> Tensor | None:
        found = factors(node.output, _MOST_FACTORS) if node.op == "multiply" else []
        for x in found:
            cast = links.producer(x, "map")
            sums = (
                graph.dynamic_sums.get(cast.inputs[0])
                if cast and cast.options["function"] == "cast"
                else None
            )
            if sums and sums.scale in found:
                found.remove(x)
                found.remove(sums.scale)
                y = sums.scaled()
                for factor in found:
                    y = b.apply("multiply", y, factor)
                fused.add(node.output)
                return y
        return None

    if graph.dynamic_sums:
        rewrite(graph, layer)


def narrow_layers(graph: Graph, links: Links) -> None:
    """Their arithmetic stays float32, on the same numbers."""
    for node in graph.nodes:
        if not node.weights or node.quants or "precision" in node.options or not node.weights.weight.size:
            continue
        weight = node.weights.weight
        if node.op == "linear" and weight.integers and (blocks := Blocks.of(weight.integers)):
            node.options = node.options | {"precision": f"int{blocks.bits}_weights"}
        elif (
            graph.narrow_types
            and _reads_its_weights_whole(node)
            and (halves := halves_of(weight.array, graph.narrow_types))
        ):
            node.options = node.options | {"precision": f"{halves[0]}_weights"}


def _reads_its_weights_whole(node: Node) -> bool:
    """Other layers transform theirs, as Winograd's algorithm does, or have few."""
    if node.op != "conv2d":
        return node.op == "linear"
    window = [tuple(node.options[name]) for name in ("kernel", "stride", "dilation")]
    return bool(node.options["groups"] == 1 and window != [(3, 3), (1, 1), (1, 1)])


def narrow_tables(graph: Graph, links: Links) -> None:
    """Rows are gathered first, and widened then."""

    def lookup(b: Builder, node: Node) -> Tensor | None:
        table = node.inputs[0] if node.op == "gather" and node.options["axis"] == 0 else None
        if not table or not table.is_constant or table.dtype != "float32" or not table.size:
            return None

        def rows(array: np.ndarray) -> Tensor:
            return b.gather(Tensor.constant(array), node.inputs[1], 0)

        if table.integers and (blocks := Blocks.of(table.integers)):
            values = in_blocks(blocks.values, blocks.size)
            if blocks.bits == 8:
                steps = b.cast(rows(values), "float32")
            else:
                low, high = np.split(values, 2, -1)
                both = b.cast(rows(low | high << 4), "float32")
                upper = b.apply("floor", b.apply("multiply", both, 1 / 16))
                steps = b.concat([b.apply("subtract", both, b.apply("multiply", upper, 16)), upper], 2)
            steps = b.apply("subtract", steps, b.cast(rows(blocks.zero_points[..., None]), "float32"))
            y = b.apply("multiply", steps, rows(blocks.scales[..., None]))
            return b.slice(b.reshape(y, (y.shape[0], values[0].size)), 1, 0, table.shape[1])
        if not graph.narrow_types or not (halves := halves_of(table.array, graph.narrow_types)):
            return None
        function = "cast" if halves[0] == "float16" else "from_bfloat16"
        return b.add("map", [rows(halves[1])], node.output.shape, dtype="float32", function=function)

    rewrite(graph, lookup)
