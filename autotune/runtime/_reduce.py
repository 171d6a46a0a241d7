"""Ops along axes."""

from functools import partial
from typing import Any

from ._arrays import Array, Shape, as_input
from ._native import c_shape
from ._options import Sizes, integer_tuple
from ._plans import Bound, Plan, Plans
from ._quant import Quant, c_quant, dtype_of

_MAX_AXES = 64


class Mean:
    """The mean over an axis, several, or with None all of them."""

    __name__ = "mean"

    def __init__(self, input: Quant | None = None, output: Quant | None = None) -> None:
        self._dtype = dtype_of(input)
        self._plans = Plans(partial(_make_plan, input_quant=c_quant(input), output_quant=c_quant(output)))

    def __call__(self, x: Any, axis: Sizes | None, *, keepdims: bool = False, out: Any = None) -> Array:
        plan, inputs = self._prepare(x, axis, keepdims)
        return plan.run(inputs, out)

    def bind(self, x: Any, axis: Sizes | None, *, keepdims: bool = False, out: Any = None) -> Bound:
        plan, inputs = self._prepare(x, axis, keepdims)
        return plan.bind(inputs, out)

    def _prepare(self, x: Any, axis: Sizes | None, keepdims: bool) -> tuple[Plan, dict[str, Array]]:
        x = as_input("x", x, self._dtype)
        axes = integer_tuple("axis", range(x.ndim) if axis is None else axis)
        return self._plans["mean", x.shape, axes, bool(keepdims)], {"x": x}


class Softmax:
    """exp(x) / sum(exp(x)) along one axis."""

    __name__ = "softmax"

    def __init__(self) -> None:
        self._plans = Plans(_make_plan)

    def __call__(self, x: Any, axis: int = -1, *, out: Any = None) -> Array:
        plan, inputs = self._prepare(x, axis)
        return plan.run(inputs, out)

    def bind(self, x: Any, axis: int = -1, *, out: Any = None) -> Bound:
        plan, inputs = self._prepare(x, axis)
        return plan.bind(inputs, out)

    def _prepare(self, x: Any, axis: int) -> tuple[Plan, dict[str, Array]]:
        x = as_input("x", x)
        return self._plans["softmax", x.shape, integer_tuple("axis", axis), False], {"x": x}


def _make_plan(family: str, shape: Shape, axes: Shape, keepdims: bool, **quants: Any) -> Plan:
    fields = {"axis_count": len(axes), "axes": axes[:_MAX_AXES], "keepdims": keepdims}
    return Plan(family, input=c_shape(shape), **fields, **quants)


mean = Mean()
softmax = Softmax()
