"""From a fused graph to a program."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from autotune.core.c_types import MAX_RANK
from autotune.core.dtypes import DTYPES, KERNEL_TYPES
from autotune.graph import calls, copies
from autotune.graph.arena import plan_arena
from autotune.graph.in_place import write_in_place
from autotune.graph.ir import LAYERS, Graph, Node, Tensor
from autotune.graph.program import Buffer, Program, Step, printable
from autotune.graph.views import Views, element_bytes, plain
from autotune.ops import FUNCTIONS
from autotune.ops.norm.norm import NORMS
from autotune.ops.quant import Quant
from autotune.runtime._workloads import MAX_PROBLEM_BYTES
from autotune.util.errors import InputError

_LOWERINGS: dict[str, Callable[[Node, Views], Iterator[Step]]] = {
    **dict.fromkeys(LAYERS, calls.layer),
    **dict.fromkeys(FUNCTIONS, calls.function),
    **dict.fromkeys(("max_pool2d", "avg_pool2d"), calls.pool),
    **dict.fromkeys(("mean", "softmax"), calls.along_axes),
    **dict.fromkeys(("quantize", "dequantize"), calls.conversion),
    **dict.fromkeys(NORMS, calls.norm),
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
            if node.op != "opaque":
                _require_room(node.output)
                for step in lowerings[node.op](node, views):
                    steps.append(step)  # one at a time, since `views` adds its own in between
        except InputError as error:
            refusals.append((node.names[0], f"{node.op}: {error}"))
        for output in node.outputs:
            views.ensure(output)

    for index, (name, y) in enumerate(graph.outputs):
        buffer = views.stored(y, plain(len(y.shape)))
        if buffer.place == "arena":
            buffer.place, buffer.at = "output", index
        else:
            steps.append(copies.whole_copy(name, y, buffer, Buffer(buffer.bytes, "output", index)))
    steps = write_in_place(steps)
    refusals += _unfit_ports(graph)
    notes = [printable(note) for note in (*graph.notes, *_float_layers(graph))]
    if (arena_bytes := plan_arena(steps)) > MAX_PROBLEM_BYTES and not refusals:
        cause = (
            f"the tensors that are alive together need more than the limit of {MAX_PROBLEM_BYTES >> 30} GiB"
        )
        refusals.append((max(steps, key=lambda step: step.outputs[0].at).name, cause))
    return Program(source, graph.dims, graph.inputs, graph.outputs, steps, arena_bytes, refusals, notes)


def _require_room(tensor: Tensor) -> None:
    if len(tensor.shape) > MAX_RANK:
        raise InputError(f"it has {len(tensor.shape)} dimensions, but the limit is {MAX_RANK}")
    if math.prod(filter(None, tensor.shape)) * element_bytes(tensor) > MAX_PROBLEM_BYTES:
        raise InputError(f"it needs more than the limit of {MAX_PROBLEM_BYTES >> 30} GiB")


def _unfit_ports(graph: Graph) -> Iterator[tuple[str, str]]:
    read = {y for _, y in graph.outputs}.union(*(node.inputs for node in graph.nodes))
    for name, x in dict([*((x.name, x) for x in graph.inputs), *graph.outputs]).items():
        try:
            if x.dtype not in (KERNEL_TYPES if x in read else DTYPES):
                raise InputError(
                    f"it is {x.dtype}, but must be {', '.join(KERNEL_TYPES[:-1])} or {KERNEL_TYPES[-1]}"
                )
            if "\0" in name:
                raise InputError("its name holds a NUL, which would end it in C")
            _require_room(x)
        except InputError as error:
            yield name, f"an input or output: {error}"


def _is_quantized(node: Node) -> bool:
    """A cast of bytes to float32, as of an image, is no quantization."""
    quant = node.options.get("quant")
    return bool(node.quants or (quant and quant != Quant(quant.dtype)))


def _float_layers(graph: Graph) -> list[str]:
    """Falling back to float32 is what makes quantized models slow, so it is never silent."""
    layers = [node for node in graph.nodes if node.op in (*LAYERS, "matmul")]
    floats = [node for node in layers if node.inputs[0].dtype == "float32"]
    if not floats or not any(map(_is_quantized, graph.nodes)):
        return []
    return [
        f"{len(floats)} of this quantized model's {len(layers)} layers run in float32, "
        f"the first of them {floats[0].names[0]!r}. "
        "For int8, a layer needs a quantized input, and constant weights that are symmetric."
    ]
