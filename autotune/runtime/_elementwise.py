"""What the generated elementwise functions fall back on when their short path does not serve."""

from typing import Any

from ._arrays import Array, Shape, as_operand
from ._native import c_shape, ffi
from ._options import c_string
from ._plans import Bound, Plan, Plans


class Elementwise:
    _SHORT_PATH_ERRORS = (AttributeError, BufferError, TypeError, ValueError)
    _expr = ""  # of a function that a workload defined

    def __init__(self, name: str, *arguments: str) -> None:
        self.__name__, self._arguments = name, arguments
        self._plans = Plans(self._make_plan)

    def __repr__(self) -> str:
        return f"<elementwise function {self.__name__}({', '.join(self._arguments)})>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self.__name__  # pickled by name and never copied, as any function is

    def _run(self, values: tuple[Any, ...], out: Any) -> Array:
        plan, inputs = self._prepare(values)
        return plan.run(inputs, out)

    def _bind(self, values: tuple[Any, ...], out: Any) -> Bound:
        plan, inputs = self._prepare(values)
        return plan.bind(inputs, out, values)

    def _prepare(self, values: tuple[Any, ...]) -> tuple[Plan, dict[str, Array]]:
        inputs = {name: as_operand(name, value) for name, value in zip(self._arguments, values, strict=True)}
        return self._plans[tuple([array.shape for array in inputs.values()])], inputs

    def _make_plan(self, *shapes: Shape, **fields: Any) -> Plan:
        inputs = ffi.new("tuned_shape[]", [c_shape(shape) for shape in shapes])
        name = c_string("name", self.__name__)
        return Plan("elementwise", function=name, input_count=len(shapes), inputs=inputs, **fields)
