"""Prepares squeeze-and-excite for running in bands."""

from autotune.graph.builder import Builder
from autotune.graph.ir import Graph, Links, Node, Tensor
from autotune.graph.passes.rewriting import rewrite
from autotune.graph.sizes import typical

_LEAST_WIDTH = 16  # pixels; a narrower image is in cache anyway


def split_means(graph: Graph, links: Links) -> None:
    """The mean of a depthwise layer's image is that of its lines' means, which can follow it band by band."""

    def by_lines(b: Builder, node: Node) -> Tensor | None:
        if node.op != "mean" or node.quants or node.options["axes"] != [2, 3]:
            return None
        layer = links.producer(x := node.inputs[0], "conv2d")
        if not layer or layer.options["groups"] == 1 or typical(x.shape[3]) < _LEAST_WIDTH:
            return None
        return b.reduce("mean", b.reduce("mean", x, [3]), [2])

    rewrite(graph, by_lines)
