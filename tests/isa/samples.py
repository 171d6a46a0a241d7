"""The cases that `make test` runs through SIMDe, where every kernel takes seconds to compile.

Tiles are one vector wide, so that they serve the edges too.
"""

from autotune.ops import Function, Softmax
from autotune.ops.quantized import QConv2d, QMatmul, tiles
from tests.cases import PROBLEMS, REPRODUCIBLE, RarelyClipping

# An activation would need its own kernel.
_CONVOLUTIONS = [x for x in REPRODUCIBLE if isinstance(x, QConv2d) and not x.activation]


def avx512_sample(target):
    winograd = [x for x in _CONVOLUTIONS if "winograd2" in x.space(target).axes["algorithm"]]
    maps = [x for x in REPRODUCIBLE if x.op in ("quantize", "silu")]
    floats = [Function("silu", (3, 347)), _first(Softmax)]  # the quantized silu needs that kernel too
    return [
        *(_narrow(problem, target, "wide_pairs", algorithm="winograd2") for problem in winograd),
        _narrow(_first(RarelyClipping), target, "quads"),
        *((problem, problem.default(target)) for problem in (*maps, *floats)),
    ]


def vnni_sample(target):
    return [
        _narrow(_first(QMatmul), target, "quads"),
        _narrow(_CONVOLUTIONS[0], target, "quads", algorithm="gemm"),
    ]


def _first(family):
    return next(problem for problem in PROBLEMS if isinstance(problem, family))


def _narrow(problem, target, cell, **others):
    return problem, {**problem.default(target), **tiles.tile(target.isa, cell, 1), **others}
