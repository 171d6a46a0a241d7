"""The kinds of work that the summary has a row for. A problem may count in several."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeGuard

from autotune.ops import (
    BatchNorm,
    Conv2d,
    ConvTranspose2d,
    Expression,
    Function,
    Linear,
    Matmul,
    Mean,
    Pool,
    Problem,
    Softmax,
)

LARGE_ELEMENTS = 1 << 16  # from here on the kernel counts, not the call
ONE_THREAD = "our one thread"

_STEM_CHANNELS = 4
_COMMON = ("exp", "log", "tanh", "sigmoid", "erf", "sin", "gelu", "silu")
_TRANSCENDENTAL = (
    *_COMMON,
    *("expm1", "log2", "log10", "log1p", "pow", "gelu_tanh", "softplus"),
    *("cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh"),
)


@dataclass(frozen=True)
class Group:
    work: str
    admits: Callable[[Problem], bool]
    rivals: tuple[str, ...] = ()  # the fastest of these peers, or ONE_THREAD; by default, of all the peers
    is_total: bool = False  # one ratio, of the times summed over every call of the workload


def _elements(problem: Problem) -> int:
    return math.prod(problem.output().shape)


def _large_gemm(problem: Problem) -> bool:
    if isinstance(problem, Matmul):
        return min(problem.m, problem.n, problem.k) > 32 and problem.m * problem.n * problem.k >= 128**3
    return isinstance(problem, Linear) and problem.m >= 128


def _nhwc_convolution(problem: Problem) -> TypeGuard[Conv2d]:
    return isinstance(problem, Conv2d) and problem.layout == "nhwc"


def _dense(problem: Problem) -> TypeGuard[Conv2d]:
    return _nhwc_convolution(problem) and problem.groups == 1


def _depthwise(problem: Problem) -> TypeGuard[Conv2d]:
    return _nhwc_convolution(problem) and 1 < problem.groups == problem.nhwc[3]


def _usual_depthwise(problem: Problem) -> bool:
    return _depthwise(problem) and problem.kernel in ((3, 3), (5, 5)) and problem.stride in ((1, 1), (2, 2))


def _other_grouped(problem: Problem) -> bool:
    return _nhwc_convolution(problem) and problem.groups > 1 and not _usual_depthwise(problem)


def _other_large_function(problem: Problem) -> bool:
    return (
        isinstance(problem, Function) and problem.op not in _COMMON and _elements(problem) >= LARGE_ELEMENTS
    )


def _large_expression(problem: Problem) -> bool:
    return isinstance(problem, Expression) and _elements(problem) >= LARGE_ELEMENTS


GROUPS = (
    Group("large matmul, linear from 128 rows", _large_gemm),
    Group("linear with 1 to 16 rows", lambda p: isinstance(p, Linear) and p.m <= 16),
    Group("matmul up to 32×32×32", lambda p: isinstance(p, Matmul) and max(p.m, p.n, p.k) <= 32),
    Group("dense convolutions", lambda p: isinstance(p, Conv2d) and p.groups == 1),
    Group("dense 3×3, stride 1", lambda p: _dense(p) and p.kernel == (3, 3) and p.stride == (1, 1)),
    Group("dense 1×1 and stems", lambda p: _dense(p) and (p.kernel == (1, 1) or p.nhwc[3] <= _STEM_CHANNELS)),
    Group("depthwise 3×3 and 5×5, strides 1 and 2", _usual_depthwise),
    Group("other grouped convolutions", _other_grouped),
    Group("transposed convolutions", lambda p: isinstance(p, ConvTranspose2d)),
    Group(
        "convolutions with NCHW in and out",
        lambda p: isinstance(p, Conv2d | ConvTranspose2d) and p.layout == "nchw",
    ),
    Group("pools", lambda p: isinstance(p, Pool)),
    Group(f"{' '.join(_COMMON)}, 64K elements", lambda p: p.op in _COMMON and _elements(p) == LARGE_ELEMENTS),
    Group(f"{' '.join(_COMMON)}, larger", lambda p: p.op in _COMMON and _elements(p) > LARGE_ELEMENTS),
    Group("other functions from 64K elements", _other_large_function),
    Group(
        "functions below 64K elements", lambda p: isinstance(p, Function) and _elements(p) < LARGE_ELEMENTS
    ),
    Group("expressions from 64K elements", _large_expression, ("NumPy", "PyTorch")),
    Group("expressions from 64K elements", _large_expression, ("numexpr", "torch.compile")),
    Group("all expressions", lambda p: isinstance(p, Expression)),
    Group("batch norm + ReLU", lambda p: isinstance(p, BatchNorm) and p.activation == "relu", ("PyTorch",)),
    Group("batch norm alone", lambda p: isinstance(p, BatchNorm) and not p.activation, ("PyTorch",)),
    Group("all batch norms", lambda p: isinstance(p, BatchNorm)),
    Group("mean and softmax", lambda p: isinstance(p, Mean | Softmax)),
    Group("functions and expressions", lambda p: isinstance(p, Function | Expression), (ONE_THREAD,)),
    Group(
        "transcendentals from 1M elements",
        lambda p: p.op in _TRANSCENDENTAL and _elements(p) >= 1 << 20,
        (ONE_THREAD,),
    ),
    Group("all problems", lambda p: True),
    Group("total, weighted by count", lambda p: True, is_total=True),
)


def groups_of(problem: Problem) -> list[str]:
    return list(dict.fromkeys(group.work for group in GROUPS if group.admits(problem)))


def races_one_thread(problem: Problem) -> bool:
    return any(ONE_THREAD in group.rivals and group.admits(problem) for group in GROUPS)
