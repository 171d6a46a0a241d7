"""The steps of nodes that plain C loops run. templates/runtime/model/loops.h gives each loop's arguments."""

from collections.abc import Sequence
from dataclasses import replace

from autotune.core.dtypes import DTYPES
from autotune.graph.ir import Node, Tensor
from autotune.graph.memory import View, plain
from autotune.graph.scalars import Row
from autotune.graph.sizes import Size, maximum, product
from autotune.graph.steps import Step
from autotune.graph.views import Views, copy_step


def _emit(
    node: Node,
    views: Views,
    inputs: Sequence[View],
    outputs: Sequence[View],
    *arguments: Size,
    loop: str = "",
) -> None:
    function = node.options.get("function")
    dtypes = [view.dtype for view in inputs] if node.op != "scatter" else [outputs[0].dtype] * 2
    row = Row(function, tuple(dtypes), outputs[0].dtype) if function else None
    verb = function if node.op == "map" else node.op
    views.emit(Step(node.names[0], [*inputs], [*outputs], loop or node.op, str(verb), arguments, row))


def _dense(node: Node, views: Views) -> tuple[list[View], list[View]]:
    inputs = [views.stored(x, plain(len(x.shape))) for x in node.inputs]
    return inputs, [views.define(y, plain(len(y.shape))) for y in node.outputs]


def map_(node: Node, views: Views) -> None:
    shape = node.output.shape
    order = views.leading_order(node.inputs, len(shape))
    inputs = [views.of(x).view.broadcast(shape).permuted(order) for x in node.inputs]
    _emit(node, views, inputs, [views.define(node.output, order)])


def fold(node: Node, views: Views) -> None:
    """A map whose output stands still along the reduced axes, and is its own first input."""
    placed = views.of(node.inputs[0])
    x, y = placed.view.permuted(placed.order), replace(views.define(node.output, placed.order), holds=None)
    initial = views.of(Tensor.constant(node.options["initial"])).view
    views.emit(copy_step(node.names[0], "fill", initial.broadcast(y.shape), y))
    _emit(node, views, [y.broadcast(x.shape), x], [y.broadcast(x.shape)], loop="map")


def scan(node: Node, views: Views) -> None:
    """A map whose first input is its own output, one place back."""
    x, axis = views.of(node.inputs[0]).view, node.options["axis"]
    y = replace(views.define(node.output, plain(len(x.shape))), holds=None)
    views.emit(copy_step(node.names[0], "copy", x, y))
    earlier, later = (y.sliced(axis, start, maximum(y.shape[axis] - 1, 0)) for start in (0, 1))
    _emit(node, views, [earlier, later], [later], loop="map")


def gather(node: Node, views: Views) -> None:
    x, indices = node.inputs
    order = views.of(x).order
    table, axis = views.stored(x, order), order.index(node.options["axis"])
    outer, size, inner = product(table.shape[:axis]), table.shape[axis], product(table.shape[axis + 1 :])
    inputs = [table, views.stored(indices, plain(1))]
    _emit(
        node,
        views,
        inputs,
        [views.define(node.output, order)],
        outer,
        size,
        indices.size,
        inner * table.element_bytes,
    )


def scatter(node: Node, views: Views) -> None:
    x, *others = node.inputs
    inputs, y = (
        [views.stored(each, plain(len(each.shape))) for each in others],
        views.define(node.output, plain(2)),
    )
    views.emit(copy_step(node.names[0], "copy", views.of(x).view, replace(y, holds=None)))
    _emit(node, views, inputs, [y], x.shape[0], inputs[0].size, x.shape[1], y.element_bytes)


def wrap_indices(node: Node, views: Views) -> None:
    order = views.of(node.inputs[0]).order
    inputs = [views.stored(node.inputs[0], order)]
    _emit(node, views, inputs, [views.define(node.output, order)], node.output.size, node.options["size"])


def counted(node: Node, views: Views) -> None:
    """The loops that only need to know how many elements their first output has."""
    _emit(node, views, *_dense(node, views), node.output.size)


def sizes(node: Node, views: Views) -> None:
    values = node.options["values"]
    _emit(node, views, *_dense(node, views), len(values), DTYPES[node.output.dtype].bytes, *values)


def read(node: Node, views: Views) -> None:
    x = node.inputs[0]
    _emit(node, views, [views.stored(x, plain(len(x.shape)))], [], *node.options["symbols"])


def top_k(node: Node, views: Views) -> None:
    x, count = node.inputs[0], node.output.shape[-1]
    dtype = [*DTYPES].index(x.dtype)
    _emit(
        node,
        views,
        *_dense(node, views),
        product(x.shape[:-1]),
        x.shape[-1],
        count,
        node.options["largest"],
        dtype,
    )


def nms(node: Node, views: Views) -> None:
    (inputs, outputs), shape = _dense(node, views), node.inputs[1].shape
    _emit(node, views, inputs, [*outputs, views.temporary("int64", shape[2:])], *shape, node.output.shape[0])
