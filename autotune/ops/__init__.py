"""The built-in ops: their fields, search spaces, defaults and references."""

from autotune.ops.base import Array, Call, Claim, Constant, Default, Operand, Problem, Signature
from autotune.ops.batchnorm import BatchNorm
from autotune.ops.conv import Conv2d
from autotune.ops.conv_transpose import ConvTranspose2d
from autotune.ops.custom import Custom
from autotune.ops.elementwise import Function
from autotune.ops.expression import Expression
from autotune.ops.functions import FUNCTIONS, ScalarFunction
from autotune.ops.linear import Linear
from autotune.ops.matmul import Matmul
from autotune.ops.op import Op
from autotune.ops.pool import POOLS, Pool
from autotune.ops.quantized import CONVERSIONS, QUANTIZED_OPS, Conversion
from autotune.ops.reduce import Mean, Softmax
from autotune.ops.space import Space, Variant
from autotune.ops.support import SupportUnits, support_units
from autotune.ops.syntax import Node

OPS: dict[str, type[Problem]] = {
    **{
        family.op: family
        for family in (Matmul, Linear, Conv2d, ConvTranspose2d, BatchNorm, Mean, Softmax, Expression)
    },
    **dict.fromkeys(POOLS, Pool),
    **dict.fromkeys(FUNCTIONS, Function),
    **dict.fromkeys(CONVERSIONS, Conversion),
}
FAMILIES = tuple(dict.fromkeys((*OPS.values(), *QUANTIZED_OPS.values())))

__all__ = [
    "FAMILIES",
    "FUNCTIONS",
    "OPS",
    "QUANTIZED_OPS",
    "Array",
    "BatchNorm",
    "Call",
    "Claim",
    "Constant",
    "Conv2d",
    "ConvTranspose2d",
    "Custom",
    "Default",
    "Expression",
    "Function",
    "Linear",
    "Matmul",
    "Mean",
    "Node",
    "Op",
    "Operand",
    "Pool",
    "Problem",
    "ScalarFunction",
    "Signature",
    "Softmax",
    "Space",
    "SupportUnits",
    "Variant",
    "support_units",
]
