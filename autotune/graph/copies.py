"""The nodes that move data: most become views, and the rest copies."""

from dataclasses import replace

from autotune.graph.ir import Node, Tensor
from autotune.graph.memory import View, plain
from autotune.graph.sizes import Size
from autotune.graph.views import Views, copy_step


def reshape(node: Node, views: Views) -> None:
    views.reshape(node.inputs[0], node.output)


def transpose(node: Node, views: Views) -> None:
    placed, axes = views.of(node.inputs[0]), node.options["axes"]
    views.alias(node.output, placed.view.permuted(axes), tuple(map(axes.index, placed.order)))


def expand(node: Node, views: Views) -> None:
    placed = views.of(node.inputs[0])
    views.alias(node.output, placed.view.broadcast(node.output.shape), placed.order)


def slice_(node: Node, views: Views) -> None:
    placed = views.of(node.inputs[0])
    view = placed.view
    for axis, part in enumerate(
        zip(node.options["starts"], node.output.shape, node.options["steps"], strict=True)
    ):
        view = view.sliced(axis, *part)
    views.alias(node.output, view, placed.order)


def unfold(node: Node, views: Views) -> None:
    placed, axis, shape = views.of(node.inputs[0]), node.options["axis"], node.output.shape
    view = placed.view.sliced(axis, 0, shape[axis], node.options["step"])
    strides = (*view.strides, placed.view.strides[axis] * node.options["dilation"])
    # The taps go outermost, so that the rows of a copy stay long.
    views.alias(node.output, replace(view, shape=shape, strides=strides), (len(shape) - 1, *placed.order))


def concat(node: Node, views: Views) -> None:
    if target := views.targets.get(node.output):
        views.alias(node.output, target, order := plain(len(target.shape)))
    else:
        order = views.leading_order(node.inputs, len(node.output.shape))
        target = views.define(node.output, order)
    axis = order.index(node.options["axis"])
    start: Size = 0
    for x in node.inputs:
        source = views.stored(x, order) if x.is_constant else views.of(x).view.permuted(order)
        views.emit(copy_step(node.names[0], "concat", source, target.sliced(axis, start, source.shape[axis])))
        start += source.shape[axis]


def pad(node: Node, views: Views) -> None:
    """The inside first. Then the borders of each axis in turn, around all that is filled so far."""
    placed, mode = views.of(node.inputs[0]), node.options["mode"]
    source, widths = (
        placed.view.permuted(placed.order),
        [node.options["widths"][axis] for axis in placed.order],
    )
    filled = views.define(node.output, placed.order)
    for axis, (before, _) in enumerate(widths):
        filled = filled.sliced(axis, before, source.shape[axis])

    def copy(source: View, target: View) -> None:
        if target.size != 0:
            views.emit(copy_step(node.names[0], "pad", source, target))

    copy(source, filled)
    fill = views.of(node.inputs[1] if node.inputs[1:] else Tensor.constant(node.options["fill"])).view
    for axis in reversed(range(len(widths))):
        size, (before, after) = source.shape[axis], widths[axis]
        firsts = {"edge": (0, size - 1), "reflect": (before, size - 2), "wrap": (size - before, 0)}
        for side, border in enumerate(
            (filled.sliced(axis, -before, before), filled.sliced(axis, size, after))
        ):
            if mode == "constant":
                copy(fill.broadcast(border.shape), border)
            else:
                step = {"edge": 0, "reflect": -1, "wrap": 1}[mode]
                copy(filled.sliced(axis, firsts[mode][side], border.shape[axis], step), border)
        filled = filled.sliced(axis, -before, before + size + after)
