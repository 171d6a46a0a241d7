"""The ops on int8 and uint8. Most extend their float32 form, whose fields and geometry they share."""

from autotune.core.problem import Problem
from autotune.ops.elementwise.conversions import CONVERSIONS, Conversion
from autotune.ops.elementwise.functions import FUNCTIONS
from autotune.ops.pool.pool2d import POOLS
from autotune.ops.quant import BYTE_TYPES, Quant, Quantized
from autotune.ops.quantized.elementwise import QExpression, QFunction
from autotune.ops.quantized.layers import QConv2d, QLinear
from autotune.ops.quantized.matmul import QMatmul
from autotune.ops.quantized.reductions import QMean, QPool

QUANTIZED_OPS: dict[str, type[Problem]] = {
    **{family.op: family for family in (QMatmul, QLinear, QConv2d, QMean, QExpression)},
    **dict.fromkeys(CONVERSIONS, Conversion),
    **dict.fromkeys(POOLS, QPool),
    **dict.fromkeys(FUNCTIONS, QFunction),
}

__all__ = [
    "BYTE_TYPES",
    "CONVERSIONS",
    "QUANTIZED_OPS",
    "Conversion",
    "QConv2d",
    "QExpression",
    "QFunction",
    "QLinear",
    "QMatmul",
    "QMean",
    "QPool",
    "Quant",
    "Quantized",
]
