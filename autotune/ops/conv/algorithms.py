"""The algorithms of an ordinary convolution, the problems that each applies to, and the defaults."""

from collections.abc import Iterator
from dataclasses import replace

from autotune.core.machine import Isa, Target
from autotune.core.schema import Algorithm, Default
from autotune.core.space import Variant
from autotune.ops.conv import depthwise, depthwise_i8, winograd
from autotune.ops.gemm import integers, narrow
from autotune.ops.gemm.space import GEMM, default_variant, defaults_by_width

_DENSE = replace(GEMM, files=("conv/dense_f32.c", *GEMM.files))

FLOATS = {
    "gemm": replace(_DENSE, applies="is_pointwise"),
    "indirect": _DENSE,
    "direct": replace(_DENSE, applies="groups == 1 and dilation[1] == 1 and kernel[1] > 1"),
    "planes": replace(
        GEMM,
        applies="is_pointwise and groups == 1 and layout == 'nchw'",
        packing="",
        files=("conv/planes.c", *GEMM.files),
    ),
    "depthwise": depthwise.DEPTHWISE,
    **winograd.FLOATS,
}

INTEGERS = {
    "gemm": replace(integers.GEMM_I8, files=("conv/dense_i8.c", *integers.GEMM_I8.files)),
    "depthwise": depthwise_i8.DEPTHWISE_I8,
    "winograd2": winograd.WINOGRAD_I8,
}

# By precision. Only layers with one group have one.
NARROW = {
    **{name: {"gemm": INTEGERS["gemm"], "winograd2": own} for name, own in winograd.SCALED.items()},
    **{
        precision: {name: replace(FLOATS[name], packing="") for name in ("gemm", "indirect", "direct")}
        for precision in ("float16_weights", "bfloat16_weights")
    },
}

_FEW_GROUPS = 3  # below which vectors across the channels would be mostly empty

# Winograd's transforms cost too much for few channels, and large tiles waste too much of a small image.
WORTH_WINOGRAD = "min(height, width) >= {0} and channels >= {1} and out_channels >= 16"


def float_defaults(target: Target) -> Iterator[Default]:
    def row(variant: Variant, when: str) -> Default:
        return _row(FLOATS, variant, f"dtype == 'float32' and precision == 'float32' and {when}")

    for variant in depthwise.depthwise_defaults(target):
        yield row(variant, f"groups >= {_FEW_GROUPS}")
    for name, size in (("winograd4", 10), ("winograd2", 4)):
        yield row(winograd.winograd_default(target, name), WORTH_WINOGRAD.format(size, 16))
    yield row(default_variant(target, algorithm="planes"), "min(height, width) >= 10")
    for name, when in (("gemm", "True"), ("direct", "channels <= 32"), ("indirect", "True")):
        for variant, width in defaults_by_width(target, algorithm=name):
            yield row(variant, f"{when} and {width}")


def integer_defaults(target: Target) -> Iterator[Default]:
    def row(variant: Variant, when: str) -> Default:
        return _row(INTEGERS, variant, f"dtype != 'float32' and {when}")

    for nv, groups in ((4, 20 * target.isa.lanes), (2, 6 * target.isa.lanes), (1, _FEW_GROUPS)):
        yield row(depthwise_i8.depthwise_default(target, nv), f"groups >= {groups}")
    if winograd.has_integer_form(target.isa):
        yield row(winograd.integer_default(target), WORTH_WINOGRAD.format(6, 32))
    yield row(integers.integer_default(target, True, algorithm="gemm"), "True")


def narrow_default(target: Target, precision: str, name: str) -> Variant:
    if name == "winograd2":
        return {**winograd.integer_default(target), "precision": precision}
    *_, (variant, _) = narrow.defaults_by_rows(target, precision)
    return {**variant, "algorithm": name}


def has_winograd(precision: str, isa: Isa) -> bool:
    return precision == "int16" or (precision in winograd.SCALED and winograd.has_integer_form(isa))


def narrow_defaults(target: Target) -> Iterator[Default]:
    order = {
        "winograd2": WORTH_WINOGRAD.format(6, 32),
        "gemm": "True",
        "direct": "channels <= 32",
        "indirect": "True",
    }
    for precision, own in NARROW.items():
        for name, when in order.items():
            if name in own and (name != "winograd2" or has_winograd(precision, target.isa)):
                yield _row(
                    own, narrow_default(target, precision, name), f"precision == '{precision}' and {when}"
                )


def _row(algorithms: dict[str, Algorithm], variant: Variant, when: str) -> Default:
    return Default("conv2d", algorithms[str(variant["algorithm"])], variant, when)
