"""The steps of nodes that move data."""

import math
from collections.abc import Iterator

from autotune.graph.ir import Node, Tensor
from autotune.graph.program import Buffer, Copy, Step
from autotune.graph.views import Views, copy_step, dense_strides, element_bytes, plain, stored_shape


def reshape(node: Node, views: Views) -> Iterator[Step]:
    x, y = node.inputs[0], node.output
    view = views.of(x)
    long_in, long_out = ([axis for axis, size in enumerate(each.shape) if size != 1] for each in (x, y))
    if [x.shape[axis] for axis in long_in] == [y.shape[axis] for axis in long_out] and x.shape != y.shape:
        # Only axes of size 1 come or go, so any order will do.
        renamed = [long_out[long_in.index(axis)] for axis in view.order if axis in long_in]
        rest = iter(renamed)
        views.define(
            y, tuple(next(rest) if axis in renamed else axis for axis in plain(len(y.shape))), view.buffer
        )
    elif x.shape == y.shape:
        views.define(y, view.order, view.buffer)
    else:
        views.define(y, plain(len(y.shape)), views.stored(x, plain(len(x.shape))))
    return iter(())


def transpose(node: Node, views: Views) -> Iterator[Step]:
    view = views.of(node.inputs[0])
    views.define(node.output, tuple(map(node.options["axes"].index, view.order)), view.buffer)
    return iter(())


def whole_copy(name: str, tensor: Tensor, source: Buffer, target: Buffer, converts: bool = False) -> Step:
    copy = Copy(element_bytes(tensor), (tensor.size,), (1,), (1,), converts=converts)
    return copy_step(name, "cast" if converts else "copy", tensor, source, target, copy)


def cast(node: Node, views: Views) -> Iterator[Step]:
    view = views.of(node.inputs[0])
    yield whole_copy(
        node.names[0], node.output, view.buffer, views.define(node.output, view.order), converts=True
    )


def concat(node: Node, views: Views) -> Iterator[Step]:
    y, axis = node.output, node.options["axis"]
    order = views.leading_order(node.inputs, len(y.shape))
    target, strides, offset = views.define(y, order), dense_strides(stored_shape(y.shape, order)), 0
    for x in node.inputs:
        sizes = stored_shape(x.shape, order)
        copy = Copy(
            element_bytes(y), sizes, dense_strides(sizes), strides, 0, offset * strides[order.index(axis)]
        )
        yield copy_step(node.names[0], "concat", y, views.stored(x, order), target, copy)
        offset += x.shape[axis]


def pad(node: Node, views: Views) -> Iterator[Step]:
    """The inside first. Then the borders of each axis in turn, around all that is filled so far."""
    x, y, mode = node.inputs[0], node.output, node.options["mode"]
    view = views.of(x)
    widths = [node.options["widths"][axis] for axis in view.order]
    target, whole = views.define(y, view.order), stored_shape(y.shape, view.order)
    strides, own_strides = dense_strides(whole), dense_strides(stored_shape(x.shape, view.order))
    starts = [max(before, 0) for before, _ in widths]
    sizes = [
        size - start - max(after, 0) for size, start, (_, after) in zip(whole, starts, widths, strict=True)
    ]

    def step(
        source: Buffer, box: list[int], from_strides: list[int], from_offset: int, to_offset: int
    ) -> Step:
        copy = Copy(element_bytes(y), tuple(box), tuple(from_strides), strides, from_offset, to_offset)
        return copy_step(node.names[0], "pad", y, source, target, copy)

    def corner() -> int:
        return sum(map(math.prod, zip(starts, strides, strict=True)))

    cropped = sum(max(-before, 0) * stride for (before, _), stride in zip(widths, own_strides, strict=True))
    yield step(view.buffer, sizes, list(own_strides), cropped, corner())
    fill = views.of(Tensor.constant(node.options["fill"])).buffer
    for axis in reversed(range(len(whole))):
        size, stride, (before, after) = sizes[axis], strides[axis], widths[axis]
        for first, count in ((-before, before), (size, after)):  # counted from the inside's start
            if count <= 0:
                continue
            box, to = [*sizes[:axis], count, *sizes[axis + 1 :]], corner() + first * stride
            if mode == "constant":
                yield step(fill, box, [0] * len(box), 0, to)
                continue
            index, direction = {
                "edge": (0 if first < 0 else size - 1, 0),
                "reflect": (count if first < 0 else size - 2, -1),
                "wrap": (first % size, 1),
            }[mode]
            yield step(
                target,
                box,
                [*strides[:axis], direction * stride, *strides[axis + 1 :]],
                corner() + index * stride,
                to,
            )
        starts[axis], sizes[axis] = 0, whole[axis]
