"""The built-in ops: for each its schema, its search space, its defaults and its reference."""

from autotune.codegen.catalog import Catalog
from autotune.core.fields import BROADCAST_SIZE
from autotune.core.op import Op
from autotune.core.problem import Array, Call, Claim, Operand, Problem
from autotune.core.space import Space, Variant
from autotune.ops.attention.attention import Attention
from autotune.ops.conv.conv2d import Conv2d
from autotune.ops.conv.transposed import TRANSPOSED_OUTPUTS, ConvTranspose2d
from autotune.ops.custom import Custom
from autotune.ops.elementwise.batchnorm import BatchNorm
from autotune.ops.elementwise.conversions import Conversion
from autotune.ops.elementwise.expression import Expression
from autotune.ops.elementwise.function import Function
from autotune.ops.elementwise.functions import FUNCTIONS, ScalarFunction
from autotune.ops.elementwise.syntax import Node
from autotune.ops.gemm.linear import Linear
from autotune.ops.gemm.matmul import Matmul
from autotune.ops.layers import LAYER, LAYER_KIND
from autotune.ops.names import RESERVED
from autotune.ops.norm.group_norm import GroupNorm
from autotune.ops.norm.norm import Norm
from autotune.ops.pool.pool2d import Pool
from autotune.ops.quant import LONGEST_SUM
from autotune.ops.reduce.axes import Mean, Reduce, Softmax
from autotune.ops.resize.resize import Resize
from autotune.ops.support import SUPPORT_RECORDS
from autotune.ops.window import WINDOW_OUTPUTS

# Everything else that a library has of an op is generated from its class.
FAMILIES: tuple[type[Problem], ...] = (
    Matmul,
    Linear,
    Conv2d,
    ConvTranspose2d,
    BatchNorm,
    Pool,
    Mean,
    Softmax,
    Reduce,
    Norm,
    GroupNorm,
    Resize,
    Attention,
    Function,
    Conversion,
    Custom,
)

# The shape inference that plan functions call.
_RULES = (BROADCAST_SIZE, LONGEST_SUM, WINDOW_OUTPUTS, TRANSPOSED_OUTPUTS)

CATALOG = Catalog(FAMILIES, _RULES, LAYER, LAYER_KIND, SUPPORT_RECORDS, RESERVED)

# By the `op` of a workload entry. A user's own op is named by its file instead.
OPS: dict[str, type[Problem]] = {
    **{op: family for family in FAMILIES if family is not Custom for op in family.schema.ops},
    **dict.fromkeys(FUNCTIONS, Function),
    Expression.op: Expression,
}

__all__ = [
    "CATALOG",
    "FAMILIES",
    "FUNCTIONS",
    "OPS",
    "Array",
    "Attention",
    "BatchNorm",
    "Call",
    "Claim",
    "Conv2d",
    "ConvTranspose2d",
    "Conversion",
    "Custom",
    "Expression",
    "Function",
    "GroupNorm",
    "Linear",
    "Matmul",
    "Mean",
    "Node",
    "Norm",
    "Op",
    "Operand",
    "Pool",
    "Problem",
    "Reduce",
    "Resize",
    "ScalarFunction",
    "Softmax",
    "Space",
    "Variant",
]
