"""Matrix products."""

from typing import Any

from ._arrays import BYTE_TYPES, FLOAT32, Array, DType, Shape, as_one_of
from ._native import c_shape
from ._options import c_dtype
from ._plans import Bound, Plan, Plans


class Matmul:
    """As numpy.matmul; int8 or uint8 operands give int32. A transposed operand is not copied."""

    __name__ = "matmul"

    def __init__(self) -> None:
        self._plans = Plans(_make_plan)

    def __reduce__(self) -> str:
        return self.__name__  # pickled by name and never copied, as any function is

    def __call__(self, a: Any, b: Any, *, out: Any = None) -> Array:
        plan, inputs = self._prepare(a, b)
        return plan.run(inputs, out)

    def bind(self, a: Any, b: Any, *, out: Any = None) -> Bound:
        plan, inputs = self._prepare(a, b)
        return plan.bind(inputs, out, (a, b))

    def _prepare(self, a: Any, b: Any) -> tuple[Plan, dict[str, Array]]:
        a = as_one_of("a", a, (FLOAT32, *BYTE_TYPES))
        b = as_one_of("b", b, (FLOAT32,) if a.dtype == FLOAT32 else BYTE_TYPES)
        stored_a, stored_b = _as_stored(a), _as_stored(b)
        plan = self._plans[a.shape, b.shape, a.dtype, b.dtype, stored_a is not a, stored_b is not b]
        return plan, {"a": stored_a, "b": stored_b}


def _as_stored(array: Array) -> Array:
    if array.flags.c_contiguous or array.ndim < 2:
        return array
    return array.mT if array.mT.flags.c_contiguous else array


def _make_plan(
    a: Shape, b: Shape, a_dtype: DType, b_dtype: DType, transpose_a: bool, transpose_b: bool
) -> Plan:
    dtypes = {"a_dtype": c_dtype(a_dtype), "b_dtype": c_dtype(b_dtype)}
    return Plan(
        "matmul", a=c_shape(a), b=c_shape(b), transpose_a=transpose_a, transpose_b=transpose_b, **dtypes
    )


matmul = Matmul()
