"""The quantized form of a function."""

from collections.abc import Sequence
from typing import Any

from ._arrays import Array, Shape, as_input, as_operand
from ._elementwise import Elementwise
from ._native import ffi
from ._operator import Operator
from ._options import DEFAULT_SLOPE
from ._plans import Bound, Plan
from ._quant import Quant, as_quant, c_quant, optional_quant


class QuantizedElementwise(Elementwise):
    """Called like the function that it wraps."""

    def __init__(self, function: Elementwise, inputs: Sequence[Quant | None], output: Quant | None) -> None:
        super().__init__(function.__name__, *function._arguments)
        self._function, self._inputs, self._output = function, inputs, output

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._function, self._inputs, self._output)

    def __call__(_self, /, *values: Any, out: Any = None, **named: Any) -> Array:
        return _self._run(_self._in_order(values, named), out)

    def bind(_self, /, *values: Any, out: Any = None, **named: Any) -> Bound:
        return _self._bind(_self._in_order(values, named), out)

    def _in_order(self, values: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._arguments[len(values) :]
        if self.__name__ == "leaky_relu" and "slope" in rest:
            named.setdefault("slope", DEFAULT_SLOPE)
        if len(values) > len(self._arguments) or named.keys() != set(rest):
            raise TypeError(
                f"{self.__name__} got {len(values)} positional arguments and the keywords {list(named)}, "
                f"expected ({', '.join(self._arguments)}, *, out=None)"
            )
        return *values, *(named[name] for name in rest)

    def _prepare(self, values: tuple[Any, ...]) -> tuple[Plan, dict[str, Array]]:
        inputs = {
            name: as_operand(name, value) if quant is None else as_input(name, value, quant.dtype)
            for name, quant, value in zip(self._arguments, self._inputs, values, strict=True)
        }
        return self._plans[tuple([array.shape for array in inputs.values()])], inputs

    def _make_plan(self, *shapes: Shape, **fields: Any) -> Plan:
        quants = ffi.new("tuned_quant[]", [c_quant(quant) for quant in self._inputs])
        return super()._make_plan(*shapes, input_quants=quants, output_quant=c_quant(self._output))


def quantized(function: Any, *, inputs: Quant | Sequence[Quant | None], output: Quant | None) -> Any:
    """quantize(function(dequantize(inputs))), for an elementwise function, mean or a pool.

    An elementwise function may have float32 on any side: None says so. The parameters of clip and
    leaky_relu are float32 if `inputs` leaves them out.
    """
    given: Sequence[Any] = (
        [inputs] if hasattr(inputs, "scale") or not isinstance(inputs, Sequence) else inputs
    )
    if isinstance(function, Operator) and function._takes_quants:
        if len(given) != 1:
            raise ValueError(f"inputs has {len(given)} items, expected one for {function.__name__}")
        return type(function)(as_quant("inputs[0]", given[0]), as_quant("output", output))
    if not isinstance(function, Elementwise):
        raise TypeError(
            f"function is {getattr(function, '__name__', function)!r}, "
            "expected an elementwise function, mean or a pool of this library"
        )
    arity = len(function._arguments)
    least = 1 if function.__name__ in ("clip", "leaky_relu") else arity
    if not least <= len(given) <= arity:
        raise ValueError(f"inputs has {len(given)} items, expected one for each argument of {function!r}")
    quants = [optional_quant(f"inputs[{index}]", quant) for index, quant in enumerate(given)]
    return QuantizedElementwise(
        function, quants + [None] * (arity - len(quants)), optional_quant("output", output)
    )
