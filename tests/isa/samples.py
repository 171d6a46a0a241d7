"""A few cases for each ISA, where compiling all of its kernels would take too long.

Tiles are one vector wide, so that they serve the edges too.
"""

from autotune.ops import Conv2d, Function, Matmul, Norm, Softmax
from autotune.ops.gemm import integers as tiles
from autotune.ops.support import support_units
from tests.cases import PROBLEMS, REPRODUCIBLE, RarelyClipping
from tests.isa.driver import THREADS
from tests.tools import target

# An activation would need its own kernel.
_CONVOLUTIONS = [x for x in REPRODUCIBLE if isinstance(x, Conv2d) and not x.activation]


def sample(isa):
    return (_dot_steps if isa.dot4 == "exact" else _each_skeleton)(target(THREADS, isa))


def _each_skeleton(target):
    winograd = [x for x in _CONVOLUTIONS if "winograd2" in x.space(target).axes["algorithm"]]
    maps = [x for x in REPRODUCIBLE if x.op in ("quantize", "silu")]
    floats = [
        Function("silu", (3, 347)),
        _first(Softmax),
        _first(Norm),
    ]  # the quantized silu needs the first too
    matmul, edge = _first(Matmul), support_units(target.isa)["edge_kernels"][0].kernel
    narrow_floats = {"nv": 1, "mr": edge.max_rows, "unroll": edge.unroll, "prefetch": edge.prefetch}
    return [
        (matmul, {**matmul.default(target), **narrow_floats}),
        *(_narrow(problem, target, "wide_pairs", algorithm="winograd2") for problem in winograd),
        _narrow(_first(RarelyClipping), target, "quads" if target.isa.dot4 else "pairs"),
        *((problem, problem.default(target)) for problem in (*maps, *floats)),
    ]


def _dot_steps(target):
    return [
        _narrow(next(x for x in REPRODUCIBLE if x.op == "matmul"), target, "quads"),
        _narrow(_CONVOLUTIONS[0], target, "quads", algorithm="gemm"),
    ]


def _first(family):
    return next(problem for problem in PROBLEMS if isinstance(problem, family))


def _narrow(problem, target, kgroup, **others):
    return problem, {**problem.default(target), **tiles.tile(target.isa, kgroup, 1), **others}
