"""The kinds of work that the summary has a row for. A problem may count in several."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeGuard

from autotune.bench.integers import is_8_bit
from autotune.bench.peers import ONNX_RUNTIME, QNNPACK, X86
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

# Rivals other than a peer by its name.
ONE_THREAD = "our one thread"
FLOAT32 = "our direct float32"
FLOAT32_MODEL = "our float32, fused"
INEXACT = "fastest inexact peer"
OTHER_RIVALS = (ONE_THREAD, FLOAT32, FLOAT32_MODEL, INEXACT)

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
    rivals: tuple[str, ...] = ()  # the fastest of these; by default, of all the peers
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


def _dense_convolution(problem: Problem) -> bool:
    return isinstance(problem, Conv2d) and problem.groups == 1


def _any_depthwise(problem: Problem) -> bool:
    return isinstance(problem, Conv2d) and 1 < problem.groups == problem.nhwc[3]


def _gate(problem: Problem) -> bool:
    return isinstance(problem, Function) and problem.op == "multiply" and problem.other_shape != problem.shape


def _against(work: str, admits: Callable[[Problem], bool], *rivals: tuple[str, ...]) -> list[Group]:
    return [Group(work, admits, each) for each in rivals]


_FASTEST: tuple[str, ...] = ()
_ENGINES = (QNNPACK, X86)
_ELEMENTWISE_RIVALS = (_ENGINES, (ONNX_RUNTIME,))
_LAYER_RIVALS = (_FASTEST, (INEXACT,), (QNNPACK,), (FLOAT32,))

_FLOAT32_GROUPS = (
    Group("large matmul, linear from 128 rows", _large_gemm),
    Group("linear with 1 to 16 rows", lambda p: isinstance(p, Linear) and p.m <= 16),
    Group("matmul up to 32×32×32", lambda p: isinstance(p, Matmul) and max(p.m, p.n, p.k) <= 32),
    Group("dense convolutions", _dense_convolution),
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
)
_INTEGER_GROUPS = (
    Group("quantize", lambda p: p.op == "quantize"),
    Group("dequantize", lambda p: p.op == "dequantize"),
    *_against("8-bit add", lambda p: p.op == "add", *_ELEMENTWISE_RIVALS),
    *_against("8-bit multiply with a gate", _gate, *_ELEMENTWISE_RIVALS),
    *_against("8-bit sigmoid", lambda p: p.op == "sigmoid", *_ELEMENTWISE_RIVALS),
    *_against("8-bit silu", lambda p: p.op == "silu", *_ELEMENTWISE_RIVALS),
    *_against("8-bit linear", lambda p: isinstance(p, Linear), *_LAYER_RIVALS),
    *_against("8-bit dense convolutions", _dense_convolution, *_LAYER_RIVALS),
    *_against("8-bit depthwise convolutions", _any_depthwise, _FASTEST, (FLOAT32,)),
    *_against("8-bit matmul", lambda p: isinstance(p, Matmul), _FASTEST, (FLOAT32,)),
    Group("8-bit means and pools", lambda p: isinstance(p, Mean | Pool)),
    Group("8-bit total, weighted by count", lambda p: True, (FLOAT32_MODEL,), is_total=True),
)
_COMMON_GROUPS = (
    Group("all problems", lambda p: True),
    Group("total, weighted by count", lambda p: True, is_total=True),
)
GROUPS = (*_FLOAT32_GROUPS, *_INTEGER_GROUPS, *_COMMON_GROUPS)


def _groups(problem: Problem) -> list[Group]:
    own = _INTEGER_GROUPS if is_8_bit(problem) else _FLOAT32_GROUPS
    return [group for group in (*own, *_COMMON_GROUPS) if group.admits(problem)]


def groups_of(problem: Problem) -> list[str]:
    return list(dict.fromkeys(group.work for group in _groups(problem)))


def races_one_thread(problem: Problem) -> bool:
    return any(ONE_THREAD in group.rivals for group in _groups(problem))
