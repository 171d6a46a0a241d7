"""Layers: constant weights, copied once and packed at the first call."""

import os
from functools import partial
from typing import Any, Self

import numpy as np

from ._arrays import DTYPES, FLOAT32, INT8, INT32, Array, Shape, as_input, as_one_of, require_shape, view
from ._native import c_shape, check, construct, create, ffi, lib, text
from ._options import Activation, Sizes, c_activation, c_dtype, c_layout, c_precision, c_tensor, integers
from ._plans import Bound, Plan, Plans
from ._quant import Quant, as_quant, c_quant, optional_quant


class Layer:
    _op: str
    _dtype = FLOAT32  # of the weights
    _wants_precision = False

    def _create(self, weight: Any, bias: Any, activation: Activation, **fields: Any) -> None:
        if bias is not None:
            bias = as_one_of("bias", bias, (FLOAT32,) if self._dtype == FLOAT32 else (FLOAT32, INT32))
            fields |= {"bias": c_tensor("bias", bias, bias.dtype), "bias_dtype": c_dtype(bias.dtype)}
        fields |= {
            "kind": getattr(lib, f"TUNED_{self._op.upper()}"),
            "weight": c_tensor("weight", weight, self._dtype),
            "activation": c_activation(activation),
        }
        if fields.get("precision"):
            self._wants_precision = True
        self._adopt(create("layer", "layer_create", "layer_desc", fields))

    def _adopt(self, handle: Any) -> None:
        self._handle = handle
        self._x_dtype, self._residual_dtype = (DTYPES[lib.tuned_layer_input_dtype(handle, i)] for i in (0, 1))
        self._plans = Plans(partial(_make_plan, self._op, handle, self._wants_precision))

    def __getstate__(self) -> dict[str, Any]:
        """Holds a saved layer without packed layouts, which would make a pickle depend on past calls."""
        saved = bytearray(lib.tuned_layer_to_bytes(self._handle, ffi.NULL))
        lib.tuned_layer_to_bytes(self._handle, ffi.from_buffer(saved))
        derived = ("_x_dtype", "_residual_dtype", "_plans")
        return {name: value for name, value in vars(self).items() if name not in derived} | {"_handle": saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        saved = state["_handle"]
        self._adopt(construct("layer", "layer_from_bytes", ffi.from_buffer(saved), len(saved)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Stores the weights, and every layout that calls so far have packed them in."""
        check(lib.tuned_layer_save(self._handle, _c_path(path)))

    def __call__(self, x: Any, *, residual: Any = None, out: Any = None) -> Array:
        plan, inputs = self._prepare(x, residual)
        return plan.run(inputs, out)

    def bind(self, x: Any, *, residual: Any = None, out: Any = None) -> Bound:
        plan, inputs = self._prepare(x, residual)
        return plan.bind(inputs, out, (x, residual))

    def _prepare(self, x: Any, residual: Any) -> tuple[Plan, dict[str, Array]]:
        inputs = {"x": as_input("x", x, self._x_dtype)}
        plan = self._plans[inputs["x"].shape, residual is not None]
        if residual is not None:
            inputs["residual"] = as_input("residual", residual, self._residual_dtype)
            require_shape("residual", inputs["residual"], plan.shape)
        return plan, inputs


def _make_plan(op: str, layer: Any, wants_precision: bool, shape: Shape, residual: bool) -> Plan:
    return Plan(op, wants_precision, layer=layer, input=c_shape(shape), residual=residual)


class _Dense(Layer):
    _op = "linear"

    def take(self, indices: Any) -> Self:
        """A layer on these outputs, in this order. Its weights are copied, and not quantized again."""
        given = view("indices", indices)
        if given.size and given.dtype.kind not in "iu":
            raise TypeError(f"indices has dtype {given.dtype}, expected integers")
        if given.ndim != 1:
            raise ValueError(f"indices has shape {given.shape}, expected one dimension")
        places = np.array(np.minimum(given, 2**62) if given.dtype == np.uint64 else given, np.int64)
        layer = object.__new__(type(self))
        vars(layer).update(vars(self))
        layer._adopt(
            construct("layer", "layer_take", self._handle, ffi.from_buffer("int64_t[]", places), len(places))
        )
        return layer


class Linear(_Dense):
    """activation(x @ weight.T + bias + residual), over the last axis of x."""

    _precisions = ("int16", "int8", "int4")

    def __init__(
        self, weight: Any, bias: Any = None, *, activation: Activation = None, precision: str = "float32"
    ) -> None:
        self._create(
            as_input("weight", weight),
            bias,
            activation,
            precision=c_precision(precision, *self._precisions),
        )


class BatchNorm(Layer):
    """activation((x - mean) / sqrt(var + eps) * weight + bias). Channels are axis 1 in NCHW, else last."""

    _op = "batchnorm"

    def __init__(
        self,
        mean: Any,
        var: Any,
        weight: Any = None,
        bias: Any = None,
        *,
        eps: float = 1e-5,
        activation: Activation = None,
        layout: str = "nhwc",
    ) -> None:
        given = {"mean": mean, "var": var}
        statistics = {name: c_tensor(name, as_input(name, value)) for name, value in given.items()}
        self._create(weight, bias, activation, eps=float(eps), layout=c_layout(layout), **statistics)


class Conv2d(Layer):
    """activation(batchnorm(conv(x) + bias) + residual). The weight is (out, in / groups, height, width)."""

    _op, _precisions = "conv2d", ("int16", "int8")

    def __init__(
        self,
        weight: Any,
        bias: Any = None,
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        activation: Activation = None,
        batchnorm: BatchNorm | None = None,
        layout: str = "nhwc",
        winograd: bool = True,
        precision: str = "float32",
    ) -> None:
        fields = _convolution_fields(stride, padding, dilation, groups, batchnorm, layout)
        fields["precision"] = c_precision(precision, *self._precisions)
        self._create(as_input("weight", weight), bias, activation, forbid_winograd=not winograd, **fields)


class ConvTranspose2d(Layer):
    """As Conv2d, but transposed. The weight is (in, out / groups, height, width)."""

    _op = "conv_transpose2d"

    def __init__(
        self,
        weight: Any,
        bias: Any = None,
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        activation: Activation = None,
        batchnorm: BatchNorm | None = None,
        layout: str = "nhwc",
    ) -> None:
        fields = _convolution_fields(stride, padding, dilation, groups, batchnorm, layout)
        fields["output_padding"] = integers("output_padding", output_padding, 2)
        self._create(as_input("weight", weight), bias, activation, **fields)


class QLinear(_Dense):
    """Linear with symmetric int8 weights. `input`, `output` and `residual` are those operands' Quants.

    The bias is float32, or int32 in units of the input's scale times the weight's. Without `output`,
    the result is float32.
    """

    _dtype = INT8

    def __init__(
        self,
        weight: Any,
        weight_scale: Any,
        bias: Any = None,
        *,
        input: Quant,
        output: Quant | None = None,
        activation: Activation = None,
        residual: Quant | None = None,
    ) -> None:
        fields = _quantized_fields(weight_scale, input, output, residual)
        self._create(as_input("weight", weight, INT8), bias, activation, **fields)


class QConv2d(Layer):
    """Conv2d with the weights and Quants of QLinear. Padding takes the input's zero point."""

    _op, _dtype = "conv2d", INT8

    def __init__(
        self,
        weight: Any,
        weight_scale: Any,
        bias: Any = None,
        *,
        input: Quant,
        output: Quant | None = None,
        activation: Activation = None,
        residual: Quant | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        layout: str = "nhwc",
    ) -> None:
        fields = _convolution_fields(stride, padding, dilation, groups, None, layout)
        fields |= _quantized_fields(weight_scale, input, output, residual)
        self._create(as_input("weight", weight, INT8), bias, activation, **fields)


def load_layer(path: str | os.PathLike[str]) -> Layer:
    """Maps a saved layer into memory. One from another tuning or CPU is packed again when it is called."""
    handle = construct("layer", "layer_load", _c_path(path))
    op = text(lib.tuned_layer_op(handle))
    quantized = lib.tuned_layer_input_dtype(handle, 0) != lib.TUNED_FLOAT32
    kinds = (QLinear, QConv2d) if quantized else (Linear, BatchNorm, Conv2d, ConvTranspose2d)
    kind = next(kind for kind in kinds if kind._op == op)
    layer: Layer = object.__new__(kind)
    layer._adopt(handle)
    return layer


def _convolution_fields(
    stride: Sizes, padding: Sizes, dilation: Sizes, groups: int, batchnorm: BatchNorm | None, layout: str
) -> dict[str, Any]:
    if batchnorm is not None and not isinstance(batchnorm, BatchNorm):
        raise TypeError(f"batchnorm is a {type(batchnorm).__name__}, expected a BatchNorm of this library")
    return {
        "stride": integers("stride", stride, 2),
        "padding": integers("padding", padding, 4),
        "dilation": integers("dilation", dilation, 2),
        "groups": integers("groups", groups, 1)[0],
        "batchnorm": ffi.NULL if batchnorm is None else batchnorm._handle,
        "layout": c_layout(layout),
    }


def _quantized_fields(
    weight_scale: Any, input: Quant, output: Quant | None, residual: Quant | None
) -> dict[str, Any]:
    # Scales are options rather than data, so any real numbers will do.
    scales = view("weight_scale", weight_scale)
    if scales.dtype.kind not in "fiu":
        raise TypeError(
            f"weight_scale has dtype {scales.dtype}, expected a number, or one for each output channel"
        )
    with np.errstate(over="ignore"):
        scales = scales.astype(FLOAT32)
    return {
        "weight_scale": c_tensor("weight_scale", scales),
        "input_quant": c_quant(as_quant("input", input)),
        "output_quant": c_quant(optional_quant("output", output)),
        "residual_quant": c_quant(optional_quant("residual", residual)),
    }


def _c_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"path is {path!r}, expected no NUL character")
    return encoded
