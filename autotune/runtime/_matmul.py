"""Matrix products."""

from typing import Any

from ._arrays import Array, Shape, as_input
from ._native import c_shape
from ._plans import Bound, Plan, Plans


class Matmul:
    """As numpy.matmul. An operand that is the transpose of a contiguous array is not copied."""

    __name__ = "matmul"

    def __init__(self) -> None:
        self._plans = Plans(_make_plan)

    def __call__(self, a: Any, b: Any, *, out: Any = None) -> Array:
        plan, inputs = self._prepare(a, b)
        return plan.run(inputs, out)

    def bind(self, a: Any, b: Any, *, out: Any = None) -> Bound:
        plan, inputs = self._prepare(a, b)
        return plan.bind(inputs, out)

    def _prepare(self, a: Any, b: Any) -> tuple[Plan, dict[str, Array]]:
        a, b = as_input("a", a), as_input("b", b)
        stored_a, stored_b = _as_stored(a), _as_stored(b)
        return self._plans[a.shape, b.shape, stored_a is not a, stored_b is not b], {
            "a": stored_a,
            "b": stored_b,
        }


def _as_stored(array: Array) -> Array:
    if array.flags.c_contiguous or array.ndim < 2:
        return array
    return array.mT if array.mT.flags.c_contiguous else array


def _make_plan(a: Shape, b: Shape, transpose_a: bool, transpose_b: bool) -> Plan:
    return Plan("matmul", a=c_shape(a), b=c_shape(b), transpose_a=transpose_a, transpose_b=transpose_b)


matmul = Matmul()
