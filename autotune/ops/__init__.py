"""The built-in ops: their fields, search spaces, defaults and references."""

from autotune.ops.base import Array, Call, Constant, Default, Operand, Problem, Signature
from autotune.ops.conv import Conv2d
from autotune.ops.elementwise import Function
from autotune.ops.functions import FUNCTIONS
from autotune.ops.linear import Linear
from autotune.ops.matmul import Matmul
from autotune.ops.space import Space, Variant
from autotune.ops.tiles import SupportUnits, support_units

OPS: dict[str, type[Problem]] = {
    **{family.op: family for family in (Matmul, Linear, Conv2d)},
    **dict.fromkeys(FUNCTIONS, Function),
}

__all__ = [
    "FUNCTIONS",
    "OPS",
    "Array",
    "Call",
    "Constant",
    "Conv2d",
    "Default",
    "Function",
    "Linear",
    "Matmul",
    "Operand",
    "Problem",
    "Signature",
    "Space",
    "SupportUnits",
    "Variant",
    "support_units",
]
