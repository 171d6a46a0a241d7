"""Windows worked out pixel by pixel in float64 and NCHW. They share no code with autotune.ops."""

import itertools
import math

import numpy as np


def convolve(x, weight, stride, padding, dilation, groups):
    """NCHW, one output pixel at a time."""
    top, left, bottom, right = padding
    x = np.pad(x.astype(np.float64), ((0, 0), (0, 0), (top, bottom), (left, right)))
    spans = [(size - 1) * step + 1 for size, step in zip(weight.shape[2:], dilation, strict=True)]
    ys, xs = (range(0, x.shape[2 + axis] - spans[axis] + 1, stride[axis]) for axis in (0, 1))
    terms = math.prod(weight.shape[1:])
    filters = weight.reshape(groups, len(weight) // groups, terms)
    result = np.empty((len(x), len(weight), len(ys), len(xs)))
    for (i, row), (j, column) in itertools.product(enumerate(ys), enumerate(xs)):
        window = x[..., row : row + spans[0] : dilation[0], column : column + spans[1] : dilation[1]]
        sums = np.einsum("ngt,got->ngo", window.reshape(len(x), groups, terms), filters)
        result[..., i, j] = sums.reshape(len(x), len(weight))
    return result


def convolve_transposed(x, weight, stride, padding, dilation, groups, output_padding=(0, 0)):
    """Each input pixel stamps the kernel on the output, and the padding is then cut off."""
    (batch, channels, *size), outputs = x.shape, weight.shape[1] * groups
    spans = [(length - 1) * step + 1 for length, step in zip(weight.shape[2:], dilation, strict=True)]
    height, width = ((size[i] - 1) * stride[i] + spans[i] + output_padding[i] for i in (0, 1))
    filters = weight.astype(np.float64).reshape(groups, channels // groups, *weight.shape[1:])
    result = np.zeros((batch, outputs, height, width))
    for i, j in np.ndindex(*size):
        stamp = np.einsum("ngc,gcoyx->ngoyx", x[..., i, j].reshape(batch, *filters.shape[:2]), filters)
        target = result[..., i * stride[0] :: dilation[0], j * stride[1] :: dilation[1]]
        target[..., : weight.shape[2], : weight.shape[3]] += stamp.reshape(batch, outputs, *weight.shape[2:])
    top, left, bottom, right = padding
    return result[..., top : height - bottom, left : width - right]


def pool(op, x, kernel, stride, padding, ceil_mode, count_include_pad=True):
    def windows(axis):
        """The pixels under each, and how many places it covers with the padding."""
        size, end = x.shape[2 + axis], x.shape[2 + axis] + padding[2 + axis]
        for start in range(-padding[axis], size, stride[axis]):
            overhang = start + kernel[axis] - end
            if overhang < (stride[axis] if ceil_mode else 1):
                yield slice(max(start, 0), start + kernel[axis]), kernel[axis] - max(overhang, 0)

    ys, xs = list(windows(0)), list(windows(1))
    result = np.empty((*x.shape[:2], len(ys), len(xs)))
    for (i, (rows, height)), (j, (columns, width)) in itertools.product(enumerate(ys), enumerate(xs)):
        window = x[..., rows, columns].astype(np.float64)
        count = height * width if count_include_pad else window.shape[2] * window.shape[3]
        result[..., i, j] = window.max((2, 3)) if op == "max_pool2d" else window.sum((2, 3)) / count
    return result


def in_layout(array, layout):
    return np.ascontiguousarray(array if layout == "nchw" else np.moveaxis(array, 1, -1))
