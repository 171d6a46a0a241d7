"""The built-in ops: their fields, search spaces, defaults and references."""

from autotune.core.op import Op
from autotune.core.problem import Array, Call, Claim, Constant, Default, Operand, Problem, Signature
from autotune.core.space import Space, Variant
from autotune.ops.conv.conv2d import Conv2d
from autotune.ops.conv.transposed import ConvTranspose2d
from autotune.ops.custom import Custom
from autotune.ops.elementwise.batchnorm import BatchNorm
from autotune.ops.elementwise.expression import Expression
from autotune.ops.elementwise.function import Function
from autotune.ops.elementwise.functions import FUNCTIONS, ScalarFunction
from autotune.ops.elementwise.syntax import Node
from autotune.ops.gemm.linear import Linear
from autotune.ops.gemm.matmul import Matmul
from autotune.ops.pool.pool2d import POOLS, Pool
from autotune.ops.quantized import CONVERSIONS, QUANTIZED_OPS, Conversion
from autotune.ops.reduce.axes import Mean, Softmax
from autotune.ops.support import SupportUnits, support_units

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
