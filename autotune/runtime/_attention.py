"""Scaled dot-product attention."""

from typing import Any

import numpy as np

from ._arrays import FLOAT32, Array, DType, Shape, as_input, as_one_of
from ._native import c_shape
from ._options import c_dtype, c_precision, real
from ._plans import Bound, Plan, Plans

_BOOL = np.dtype(bool)


class Attention:
    """As PyTorch's scaled_dot_product_attention, on (batch, heads, length, depth).

    With `causal`, the last query sees every key. A view whose last axis is contiguous is not copied.
    """

    __name__ = "attention"

    def __init__(self) -> None:
        self._plans = Plans(_make_plan)

    def __reduce__(self) -> str:
        return self.__name__  # pickled by name and never copied, as any function is

    def __call__(
        self,
        q: Any,
        k: Any,
        v: Any,
        *,
        mask: Any = None,
        causal: bool = False,
        scale: float | None = None,
        precision: str = "float32",
        out: Any = None,
    ) -> Array:
        plan, inputs = self._prepare(q, k, v, mask, causal, scale, precision)
        return plan.run(inputs, out)

    def bind(
        self,
        q: Any,
        k: Any,
        v: Any,
        *,
        mask: Any = None,
        causal: bool = False,
        scale: float | None = None,
        precision: str = "float32",
        out: Any = None,
    ) -> Bound:
        plan, inputs = self._prepare(q, k, v, mask, causal, scale, precision)
        return plan.bind(inputs, out, (q, k, v, mask))

    def _prepare(
        self, q: Any, k: Any, v: Any, mask: Any, causal: bool, scale: float | None, precision: str
    ) -> tuple[Plan, dict[str, Array]]:
        arrays = {"q": as_input("q", q), "k": as_input("k", k), "v": as_input("v", v)}
        if mask is not None:
            arrays["mask"] = np.atleast_1d(as_one_of("mask", mask, (FLOAT32, _BOOL)))
        layouts = []
        for name, array in arrays.items():
            strides, arrays[name] = _as_stored(array)
            layouts.append((array.shape, strides))
        mask_dtype = FLOAT32 if mask is None else arrays["mask"].dtype
        scale = None if scale is None else real("scale", scale)
        return self._plans[
            tuple(layouts), mask_dtype, bool(causal), scale, c_precision(precision, "int16")
        ], arrays


def _as_stored(array: Array) -> tuple[Shape | None, Array]:
    """A view that the kernels can read: its strides, and the stretch of memory that it spans. Else None."""
    size = array.itemsize
    if array.flags.c_contiguous or not array.flags.aligned or min(array.strides) < 0:
        return None, array
    if array.shape[-1] > 1 and array.strides[-1] != size:
        return None, array
    strides = tuple(stride // size for stride in array.strides)
    span = 1 + sum((count - 1) * stride for count, stride in zip(array.shape, strides, strict=True))
    return strides, np.lib.stride_tricks.as_strided(array, (span,), (size,), writeable=False)


def _make_plan(
    layouts: tuple[tuple[Shape, Shape | None], ...],
    mask_dtype: DType,
    causal: bool,
    scale: float | None,
    precision: int,
) -> Plan:
    strides: list[int] = []
    for shape, given in layouts:
        own = given or [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        strides += [0, 0, 0, 0, *own][-4:-1]
    return Plan(
        "attention",
        bool(precision),
        **{name: c_shape(shape) for name, (shape, _) in zip(("q", "k", "v", "mask"), layouts, strict=False)},
        mask_dtype=c_dtype(mask_dtype),
        causal=causal,
        precision=precision,
        has_scale=scale is not None,
        scale=scale or 0,
        has_strides=True,
        strides=strides,
    )


attention = Attention()
