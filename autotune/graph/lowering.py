"""From a fused graph to a program."""

from collections.abc import Callable, Iterator
from pathlib import Path

from autotune.errors import InputError
from autotune.graph import calls, copies
from autotune.graph.arena import plan_arena
from autotune.graph.ir import LAYERS, Graph, Node
from autotune.graph.program import Buffer, Program, Step
from autotune.graph.views import Views, element_bytes, plain
from autotune.ops import FUNCTIONS

_DTYPES = ("float32", "int8", "uint8", "int32")

_LOWERINGS: dict[str, Callable[[Node, Views], Iterator[Step]]] = {
    **dict.fromkeys(LAYERS, calls.layer),
    **dict.fromkeys(FUNCTIONS, calls.function),
    **dict.fromkeys(("max_pool2d", "avg_pool2d"), calls.pool),
    **dict.fromkeys(("mean", "softmax"), calls.along_axes),
    **dict.fromkeys(("quantize", "dequantize"), calls.conversion),
    "batchnorm": calls.batchnorm,
    "matmul": calls.matmul,
    "lookup": calls.lookup,
    "reshape": copies.reshape,
    "transpose": copies.transpose,
    "concat": copies.concat,
    "pad": copies.pad,
    "cast": copies.cast,
}


def lower(graph: Graph, source: Path) -> Program:
    steps: list[Step] = []
    views, refusals = Views(steps), list(graph.refusals)
    lowerings = _LOWERINGS | {"elementwise": calls.Expressions()}
    for index, x in enumerate(graph.inputs):
        views.define(x, plain(len(x.shape)), Buffer(x.size * element_bytes(x), "input", index))
    for node in graph.nodes:
        try:
            for step in lowerings[node.op](node, views) if node.op != "opaque" else ():
                steps.append(step)  # one at a time, since `views` adds its own in between
        except InputError as error:
            refusals.append((node.names[0], f"{node.op}: {error}"))
        views.ensure(node.output)

    for index, (name, y) in enumerate(graph.outputs.items()):
        buffer = views.stored(y, plain(len(y.shape)))
        if buffer.place == "arena":
            buffer.place, buffer.at = "output", index
        else:
            steps.append(copies.whole_copy(name, y, buffer, Buffer(buffer.bytes, "output", index)))
    ports = [*((x.name, x) for x in graph.inputs), *graph.outputs.items()]
    refusals += [
        (name, f"an input or output is {x.dtype}, but it must be {', '.join(_DTYPES[:-1])} or {_DTYPES[-1]}")
        for name, x in ports
        if x.dtype not in _DTYPES
    ]
    notes = [*graph.notes, *_float_layers(graph)]
    return Program(source, graph.dims, graph.inputs, graph.outputs, steps, plan_arena(steps), refusals, notes)


def _float_layers(graph: Graph) -> list[str]:
    """Falling back to float32 is what makes quantized models slow, so it is never silent."""
    layers = [node for node in graph.nodes if node.op in (*LAYERS, "matmul")]
    floats = [node for node in layers if node.inputs[0].dtype == "float32"]
    if not floats or not any(node.op == "dequantize" or node.quants for node in graph.nodes):
        return []
    return [
        f"{len(floats)} of this quantized model's {len(layers)} layers run in float32, "
        f"the first of them {floats[0].names[0]!r}. "
        "For int8, a layer needs a quantized input, and constant weights that are symmetric."
    ]
