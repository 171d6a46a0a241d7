"""Ops that move data, or only rename it."""

import math

import numpy as np

from autotune.graph.ir import Tensor
from autotune.graph.onnx.readers.context import Context, Reader, axis_of
from autotune.util.errors import InputError

_PAD_MODES = ("constant", "edge", "reflect", "wrap")


def identity(node: Context) -> Tensor:
    return node.input(0)


def dropout(node: Context) -> Tensor:
    if node.optional(2) and node.constant(2, "training_mode"):
        raise InputError("training mode is not supported")
    return node.input(0)


def reshape(node: Context) -> Tensor:
    x, copies_zeros = node.input(0), not node.attributes.get("allowzero")
    sizes = enumerate(map(int, node.constant(1, "shape")))
    return node.reshape(x, [x.shape[axis] if copies_zeros and not size else size for axis, size in sizes])


def flatten(node: Context) -> Tensor:
    shape, axis = node.input(0).shape, node.attributes.get("axis", 1)
    if abs(axis) > len(shape):
        raise InputError(f"axis {axis} is out of range for {len(shape)} dimensions")
    return node.reshape(node.input(0), (math.prod(shape[:axis]), math.prod(shape[axis:])))


def squeeze(node: Context) -> Tensor:
    x, axes = node.input(0), node.integers(1, "axes")
    return node.reshape(
        x, np.broadcast_to(False, x.shape).squeeze(None if axes is None else tuple(axes)).shape
    )


def unsqueeze(node: Context) -> Tensor:
    x = node.input(0)
    return node.reshape(
        x, np.expand_dims(np.broadcast_to(False, x.shape), node.integers(1, "axes") or ()).shape
    )


def transpose(node: Context) -> Tensor:
    x = node.input(0)
    return node.transpose(x, node.attributes.get("perm") or range(len(x.shape))[::-1])


def concat(node: Context) -> Tensor:
    parts = [node.input(index) for index in range(len(node.inputs))]
    shape = list(parts[0].shape)
    axis = axis_of(node.attributes["axis"], len(shape))
    if len({(x.dtype, len(x.shape), *x.shape[:axis], *x.shape[axis + 1 :]) for x in parts}) > 1:
        raise InputError(f"its inputs differ in type, or in more than axis {axis}")
    shape[axis] = sum(x.shape[axis] for x in parts)
    return node.add("concat", [x for x in parts if x.size] or parts, shape, axis=axis)


def pad(node: Context) -> Tensor:
    x, pads, mode = node.input(0), node.integers(1, "pads") or [], node.word("mode", *_PAD_MODES)
    given = node.integers(3, "axes")
    axes = [axis_of(axis, len(x.shape)) for axis in (range(len(x.shape)) if given is None else given)]
    by_axis = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    widths = [by_axis.get(axis, (0, 0)) for axis in range(len(x.shape))]
    shape = [size + sum(width) for size, width in zip(x.shape, widths, strict=True)]
    fill = node.constant(2, "value") if node.optional(2) else node.attributes.get("value", 0)
    fill = np.asarray(fill, x.dtype).reshape(())
    for size, (before, after) in zip(x.shape, widths, strict=True):
        kept = size + min(before, 0) + min(after, 0)
        if mode == "constant" and kept < 1 and min(shape) >= 0:  # nothing of the input is left
            return node.filled(shape, fill)
        goes_round = mode in ("reflect", "wrap") and max(before, after) > kept - (mode == "reflect")
        if all(shape) and (kept < 1 or (goes_round and not x.is_constant)):
            raise InputError(f"padding of {before} and {after} is too much for an axis of {size}")
    return node.add("pad", [x], shape, widths=widths, mode=mode, fill=fill)


READERS: dict[str, Reader] = {
    "Identity": identity,
    "Dropout": dropout,
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
    "Transpose": transpose,
    "Concat": concat,
    "Pad": pad,
}
