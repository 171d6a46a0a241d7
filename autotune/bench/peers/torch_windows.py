"""PyTorch's ways to convolve and to pool. Every call gives an image with the axes N, C, H, W."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

from autotune.bench.case import Arrays, Form, aligned
from autotune.bench.peers.operands import Layer, Windowed, layouts_for, permutation, viewed_as
from autotune.bench.peers.torch_functions import NO_POST_OP, Call, finished, post_op
from autotune.ops import Array, Conv2d, ConvTranspose2d, Pool

_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def window_forms(problem: Windowed, arrays: Arrays) -> Iterator[Form]:
    def read(y: torch.Tensor) -> Array:
        return viewed_as(y.to_dense().numpy(), "nchw", problem.layout)

    for layout in layouts_for(problem):
        if isinstance(problem, Pool):
            calls = _pool_calls(arrays["x"], problem, layout)
        elif isinstance(problem, Conv2d):
            calls = _conv2d_calls(Layer.of(problem, arrays), problem, layout)
        else:
            calls = _transposed_calls(Layer.of(problem, arrays), problem, layout)
        yield from (Form(f"{name}, {layout}", call, read) for name, call in calls)


def _conv2d_calls(layer: Layer, problem: Conv2d, layout: str) -> Iterator[tuple[str, Call]]:
    x, residual, weight, bias = _tensors(layer, problem.layout, layout)
    stride, dilation, groups = problem.stride, problem.dilation, problem.groups
    top, left, bottom, right = problem.window.padding
    padding = (top, left)
    if padding != (bottom, right):  # PyTorch can only pad both sides equally, so pad here, untimed
        x, padding = torch.nn.functional.pad(x, (left, right, top, bottom)), (0, 0)
    eager = partial(torch.conv2d, x, weight, bias, stride, padding, dilation, groups)
    yield "conv2d", finished(eager, layer, residual)

    if not _HAS_ONEDNN:
        return
    geometry = (padding, stride, dilation, groups)
    packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape)
    convolve = torch.ops.mkldnn._convolution_pointwise
    if residual is None or layout == "nchw":
        plain = partial(convolve.default, x, packed, bias, *geometry)
        yield "oneDNN fused", _fused(plain, layer, residual, problem.layout)
        return

    fuses = layer.activation == "relu"  # oneDNN fuses no other activation after a residual
    options: tuple[object, ...] = (packed, bias, *geometry, "add", None, "relu" if fuses else None, [], None)
    convolve_onto = torch.ops.mkldnn._convolution_pointwise_
    for name, call in (
        ("oneDNN fused", partial(convolve.binary, x, residual, *options)),
        # A compiled model overwrites the residual like this. Only the first call's output is checked.
        ("oneDNN fused in place", partial(convolve_onto.binary, residual.clone(), x, *options)),
    ):
        yield name, call if fuses else finished(call, layer)


def _transposed_calls(layer: Layer, problem: ConvTranspose2d, layout: str) -> Iterator[tuple[str, Call]]:
    x, residual, weight, bias = _tensors(layer, problem.layout, layout)
    stride, dilation, groups = problem.stride, problem.dilation, problem.groups
    top, left, bottom, right = problem.window.padding
    padding, extra = (min(top, bottom), min(left, right)), problem.output_padding
    _, _, height, width = (problem.output().shape[axis] for axis in permutation(problem.layout, "nchw"))
    row, column = top - padding[0], left - padding[1]

    def cropped(call: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        """PyTorch can only crop both sides equally, so a view crops the rest."""
        if (top, left) == (bottom, right):
            return call
        return lambda *rest: call(*rest)[..., row : row + height, column : column + width]

    eager = partial(torch.conv_transpose2d, x, weight, bias, stride, padding, extra, groups, dilation)
    yield "conv_transpose2d", finished(cropped(eager), layer, residual)

    if _HAS_ONEDNN:
        geometry = (padding, extra, stride, dilation, groups)
        packed = torch.ops.mkldnn._reorder_convolution_transpose_weight(weight, *geometry, x.shape)
        plain = partial(torch.ops.mkldnn._convolution_transpose_pointwise.default, x, packed, bias, *geometry)
        yield "oneDNN fused", _fused(cropped(plain), layer, residual, problem.layout)


def pool_function(problem: Pool) -> tuple[Callable[..., torch.Tensor], tuple[object, ...]] | None:
    """The function and its arguments after the images, or None if PyTorch does not support the padding."""
    top, left, bottom, right = problem.window.padding
    height, width = problem.window.kernel
    if (top, left) != (bottom, right) or 2 * top > height or 2 * left > width:
        return None
    window = problem.kernel, problem.stride, (top, left)
    if problem.op == "max_pool2d":
        return torch.max_pool2d, (*window, 1, problem.ceil_mode)
    return torch.nn.functional.avg_pool2d, (*window, problem.ceil_mode, problem.count_include_pad)


def _pool_calls(images: Array, problem: Pool, layout: str) -> Iterator[tuple[str, Call]]:
    if not (found := pool_function(problem)):
        return
    (pool, options), x = found, _image(images, problem.layout, layout)
    yield problem.op, partial(pool, x, *options)
    # Only this form of max_pool2d does not compute the indices, which inference never uses.
    if _HAS_ONEDNN and layout == "nchw" and not problem.ceil_mode:
        yield "oneDNN", partial(pool, x.to_mkldnn(), *options)


def weight_reorder(problem: Conv2d, weight: Array) -> Call | None:
    if not _HAS_ONEDNN:
        return None
    batch, height, width, channels = problem.nhwc
    top, left, bottom, right = problem.window.padding
    shape = (batch, channels, height + bottom - top, width + right - left)
    geometry = ((top, left), problem.stride, problem.dilation, problem.groups, shape)
    return partial(torch.ops.mkldnn._reorder_convolution_weight.default, torch.from_numpy(weight), *geometry)


def _fused(
    product: Callable[..., torch.Tensor], layer: Layer, residual: torch.Tensor | None, ours: str
) -> Call:
    """Completes a oneDNN call with its post-op. oneDNN may return channels-last for any input layout."""
    fused = post_op(layer) if residual is None else None
    call = partial(product, *(fused or NO_POST_OP))
    in_layout = call if ours == "nhwc" else lambda: call().contiguous()
    return in_layout if fused else finished(in_layout, layer, residual)


def _image(array: Array, source: str, layout: str) -> torch.Tensor:
    return torch.from_numpy(viewed_as(aligned(viewed_as(array, source, layout)), layout, "nchw"))


def _tensors(layer: Layer, source: str, layout: str) -> tuple[torch.Tensor, ...]:
    """x, the residual, the weight and the bias, stored in `layout`."""
    residual = None if layer.residual is None else _image(layer.residual, source, layout)
    weight = _image(layer.weight, "nchw", layout)
    return _image(layer.x, source, layout), residual, weight, torch.from_numpy(layer.bias)
