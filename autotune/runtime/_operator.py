"""What the functions that are generated from the ops' schemas share."""

from typing import Any

from ._plans import Plan, Plans
from ._quant import Quant, c_quant, dtype_of


class Operator:
    __name__: str
    _members: tuple[str, ...]  # of the descriptor; their values are what a plan is cached by
    _takes_quants: bool

    def __init__(self, input: Quant | None = None, output: Quant | None = None) -> None:
        self._input, self._output, self._dtype = input, output, dtype_of(input)
        self._quants = {"input_quant": c_quant(input), "output_quant": c_quant(output)} if input else {}
        self._plans = Plans(self._make_plan)

    def __repr__(self) -> str:
        return f"<function {self.__name__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """The float32 form is pickled by name and never copied, as any function is."""
        return (type(self), (self._input, self._output)) if self._input else self.__name__

    def _make_plan(self, *values: Any) -> Plan:
        return Plan(self.__name__, **dict(zip(self._members, values, strict=True)), **self._quants)
