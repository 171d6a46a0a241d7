"""The two descriptors of the ops that have a layer: one makes the layer, and one plans a call of it."""

from autotune.core import c_types as c
from autotune.core.c_types import Enum, Items, Member, Scalar
from autotune.core.schema import Descriptor

LAYER_KIND = Enum("{p}_layer_kind", ("linear", "conv2d", "batchnorm", "conv_transpose2d"))

LAYER = Descriptor(
    "With a quantized input, a linear layer or an ordinary convolution has int8 weights. Its output may be "
    "float32, and it takes a residual only if that has a quant.",
    (
        Member("kind", LAYER_KIND),
        Member("weight", c.TENSOR, "in PyTorch's shape, whatever the layout; optional for batch norm"),
        Member("bias", c.TENSOR),
        Member("activation", c.ACTIVATION),
        Member("stride", c.PAIR, "from here to batchnorm, for convolutions. Pairs are height, width."),
        Member("padding", c.SIDES, "top, left, bottom, right"),
        Member("dilation", c.PAIR),
        Member("groups", c.INT64),
        Member("output_padding", c.PAIR, "transposed only"),
        Member("layout", c.LAYOUT, "batch norm reads it too"),
        Member("forbid_winograd", c.BOOL),
        Member("batchnorm", Scalar("const {p}_layer *"), "NULL, or one without an activation to fold in"),
        Member("mean", c.TENSOR, "from here to eps, for batch norm"),
        Member("var", c.TENSOR),
        Member("eps", c.DOUBLE),
        Member("input_quant", c.QUANT),
        Member("output_quant", c.QUANT),
        Member("residual_quant", c.QUANT),
        Member("weight_scale", c.TENSOR, "float32: one value, or one for each output channel"),
        Member("bias_dtype", c.DTYPE, "float32, or int32 in units of the input's scale times the weight's"),
        Member(
            "weight_block",
            c.INT64,
            "the terms that share a scale, where the precision has blocks; 0 means 32",
        ),
        Member("precision", c.PRECISION, "for a float32 input; with several groups, it stays float32"),
        Member("has_stored_weight", c.BOOL, "the weight's data is narrow already, as a saved layer has it"),
        Member("weight_zero_point", c.TENSOR, "int8, for each output of a stored weight in dynamic_uint8"),
    ),
)

LAYER_CALL = Descriptor(
    "activation(layer(x) + residual). Inputs: x, then the residual, if any, in the output's shape. "
    "A layer with an 8-bit output may go on with a table, a sum and another table, each of them optional, "
    "and gives the same bytes as separate elementwise calls would.",
    (
        Member("layer", Scalar("{p}_layer *")),
        Member("input", c.SHAPE),
        Member("residual", c.BOOL, "batch norm takes none"),
        Member("table", Items(c.UINT8), "NULL, or 256 results that replace the layer's bytes"),
        Member(
            "sum_quants",
            Items(c.QUANT),
            "NULL, or those of a, b and a + b: the residual is then added after the table, and not before",
        ),
        Member("sum_table", Items(c.UINT8), "NULL, or 256 results that replace that sum's bytes"),
        Member("table_dtype", c.DTYPE, "the output's, if a table comes last"),
        Member("residual_is_first", c.BOOL, "it is the sum's a, and not its b"),
    ),
)
