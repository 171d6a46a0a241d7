"""Maximum and average pooling."""

from typing import Any

from ._arrays import Array, Shape, as_input
from ._native import c_shape
from ._options import Sizes, c_layout, integers
from ._plans import Bound, Plan, Plans
from ._quant import Quant, c_quant, dtype_of


class _Pool:
    __name__: str

    def __init__(self, input: Quant | None = None, output: Quant | None = None) -> None:
        self._dtype = dtype_of(input)
        self._quants = {"input_quant": c_quant(input), "output_quant": c_quant(output)}
        self._plans = Plans(self._make_plan)

    def _prepare(
        self,
        x: Any,
        kernel: Sizes,
        stride: Sizes | None,
        padding: Sizes,
        ceil_mode: bool,
        layout: str,
        count_include_pad: bool = True,
    ) -> tuple[Plan, dict[str, Array]]:
        x = as_input("x", x, self._dtype)
        fields = {
            "kernel": integers("kernel", kernel, 2),
            "stride": integers("stride", kernel if stride is None else stride, 2),
            "padding": integers("padding", padding, 4),
            "layout": c_layout(layout),
            "ceil_mode": bool(ceil_mode),
            "exclude_padding": not count_include_pad,
        }
        return self._plans[x.shape, tuple(fields.items())], {"x": x}

    def _make_plan(self, shape: Shape, fields: tuple[tuple[str, Any], ...]) -> Plan:
        return Plan(self.__name__, input=c_shape(shape), **dict(fields), **self._quants)


class MaxPool2d(_Pool):
    """As PyTorch's. The stride defaults to the kernel."""

    __name__ = "max_pool2d"

    def __call__(
        self,
        x: Any,
        kernel: Sizes,
        *,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str = "nhwc",
        out: Any = None,
    ) -> Array:
        plan, inputs = self._prepare(x, kernel, stride, padding, ceil_mode, layout)
        return plan.run(inputs, out)

    def bind(
        self,
        x: Any,
        kernel: Sizes,
        *,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        layout: str = "nhwc",
        out: Any = None,
    ) -> Bound:
        plan, inputs = self._prepare(x, kernel, stride, padding, ceil_mode, layout)
        return plan.bind(inputs, out)


class AvgPool2d(_Pool):
    """As PyTorch's. The stride defaults to the kernel."""

    __name__ = "avg_pool2d"

    def __call__(
        self,
        x: Any,
        kernel: Sizes,
        *,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        layout: str = "nhwc",
        out: Any = None,
    ) -> Array:
        plan, inputs = self._prepare(x, kernel, stride, padding, ceil_mode, layout, count_include_pad)
        return plan.run(inputs, out)

    def bind(
        self,
        x: Any,
        kernel: Sizes,
        *,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        layout: str = "nhwc",
        out: Any = None,
    ) -> Bound:
        plan, inputs = self._prepare(x, kernel, stride, padding, ceil_mode, layout, count_include_pad)
        return plan.bind(inputs, out)


max_pool2d = MaxPool2d()
avg_pool2d = AvgPool2d()
