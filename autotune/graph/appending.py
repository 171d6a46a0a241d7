"""Finds the outputs that are an input with more along one axis, as a decoder's cache is."""

from dataclasses import dataclass

from autotune.graph import sizes
from autotune.graph.builder import replacing
from autotune.graph.ir import Graph, Links, Tensor
from autotune.graph.memory import Buffer, View, dense_strides
from autotune.graph.sizes import Expr


@dataclass(frozen=True)
class Appending:
    """An instance that keeps both gives them one array with room to grow, so that a run only appends."""

    input: int
    axis: int
    room: Expr  # 0 for arrays of the caller's, which are dense

    def view(self, tensor: Tensor, buffer: Buffer) -> View:
        stored = replacing(tensor.shape, self.axis, sizes.maximum(self.room, tensor.shape[self.axis]))
        return View(buffer, tensor.dtype, tensor.shape, dense_strides(stored))


def find_appendings(graph: Graph) -> dict[int, Appending]:
    """By the output's index."""
    links, unused, found = Links(graph), {x: index for index, x in enumerate(graph.inputs)}, {}
    for index, (name, y) in enumerate(graph.outputs):
        node = links.producer(y, "concat")
        if node and node.inputs[0] in unused and not sizes.is_late(*y.shape):
            found[index] = Appending(
                unused.pop(node.inputs[0]), node.options["axis"], sizes.symbol(f"{name}_room")
            )
    return found
