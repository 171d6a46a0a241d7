"""The kinds of work that the summary has a row for. A problem may count in several."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from autotune import ops
from autotune.bench.integers import is_8_bit, is_depthwise, precision_of
from autotune.bench.peers import ONNX_RUNTIME, QNNPACK, X86
from autotune.core.dtypes import PRECISIONS
from autotune.ops import Problem
from autotune.ops.elementwise.conversions import Conversion

LARGE = 1 << 16  # from this many elements on, the kernel takes more time than the call

# What a row can be compared with, other than a peer by its name.
ONE_THREAD = "our one thread"
FLOAT32 = "our direct float32"
PLAIN = "our float32"
FLOAT32_MODEL = "our float32, fused"
INEXACT = "fastest inexact peer"
OTHER_RIVALS = (ONE_THREAD, FLOAT32, PLAIN, FLOAT32_MODEL, INEXACT)

Rivals = tuple[str, ...]  # a row is against the fastest of these
ALL_PEERS: Rivals = ()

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
    kind: Any = Problem  # the class of its problems, or a union of classes
    admits: Callable[[Any], bool] = lambda problem: True
    rows: tuple[Rivals, ...] = (ALL_PEERS,)
    is_total: bool = False  # one ratio, of the times summed over every call of the workload


def _size(problem: Problem) -> int:
    return math.prod(problem.output().shape)


def _large_gemm(p: ops.Matmul | ops.Linear) -> bool:
    return p.m >= 128 if isinstance(p, ops.Linear) else min(p.m, p.n, p.k) > 32 and p.m * p.n * p.k >= 128**3


def _usual_depthwise(p: ops.Conv2d) -> bool:
    return is_depthwise(p) and p.kernel in ((3, 3), (5, 5)) and p.stride in ((1, 1), (2, 2))


def _nhwc(work: str, admits: Callable[[ops.Conv2d], bool]) -> Group:
    return Group(work, ops.Conv2d, lambda p: p.layout == "nhwc" and admits(p))


def _functions(work: str, admits: Callable[[ops.Function], bool], *rows: Rivals) -> Group:
    return Group(work, ops.Function, admits, rows or (ALL_PEERS,))


_ELEMENTWISE_ROWS = ((QNNPACK, X86), (ONNX_RUNTIME,))
_LAYER_ROWS = (ALL_PEERS, (INEXACT,), (QNNPACK,), (FLOAT32,))
_FUSED_ROWS = (("NumPy", "PyTorch"), ("numexpr", "torch.compile"))

_FLOAT32_GROUPS = (
    Group("large matmul, linear from 128 rows", ops.Matmul | ops.Linear, _large_gemm),
    Group("linear with 1 to 16 rows", ops.Linear, lambda p: p.m <= 16),
    Group("matmul up to 32×32×32", ops.Matmul, lambda p: max(p.m, p.n, p.k) <= 32),
    Group("dense convolutions", ops.Conv2d, lambda p: p.groups == 1),
    _nhwc("dense 3×3, stride 1", lambda p: p.groups == 1 and p.kernel == (3, 3) and p.stride == (1, 1)),
    _nhwc(
        "dense 1×1 and stems", lambda p: p.groups == 1 and (p.kernel == (1, 1) or p.nhwc[3] <= _STEM_CHANNELS)
    ),
    _nhwc("depthwise 3×3 and 5×5, strides 1 and 2", _usual_depthwise),
    _nhwc("other grouped convolutions", lambda p: p.groups > 1 and not _usual_depthwise(p)),
    Group("transposed convolutions", ops.ConvTranspose2d),
    Group(
        "convolutions with NCHW in and out", ops.Conv2d | ops.ConvTranspose2d, lambda p: p.layout == "nchw"
    ),
    Group("pools", ops.Pool),
    _functions(f"{' '.join(_COMMON)}, 64K elements", lambda p: p.op in _COMMON and _size(p) == LARGE),
    _functions(f"{' '.join(_COMMON)}, larger", lambda p: p.op in _COMMON and _size(p) > LARGE),
    _functions("other functions from 64K elements", lambda p: p.op not in _COMMON and _size(p) >= LARGE),
    _functions("functions below 64K elements", lambda p: _size(p) < LARGE),
    Group("expressions from 64K elements", ops.Expression, lambda p: _size(p) >= LARGE, _FUSED_ROWS),
    Group("all expressions", ops.Expression),
    Group("batch norm + ReLU", ops.BatchNorm, lambda p: p.activation == "relu", (("PyTorch",),)),
    Group("batch norm alone", ops.BatchNorm, lambda p: not p.activation, (("PyTorch",),)),
    Group("all batch norms", ops.BatchNorm),
    Group("mean and softmax", ops.Mean | ops.Softmax),
    Group("attention, from 64 queries", ops.Attention, lambda p: p.shape[2] >= 64),
    Group("attention with few queries", ops.Attention, lambda p: p.shape[2] < 64),
    Group("your own ops", ops.Custom),
    Group("functions and expressions", ops.Function | ops.Expression, rows=((ONE_THREAD,),)),
    _functions(
        "transcendentals from 1M elements",
        lambda p: p.op in _TRANSCENDENTAL and _size(p) >= 1 << 20,
        (ONE_THREAD,),
    ),
)
_INTEGER_GROUPS = (
    Group("quantize", Conversion, lambda p: p.op == "quantize"),
    Group("dequantize", Conversion, lambda p: p.op == "dequantize"),
    _functions("8-bit add", lambda p: p.op == "add", *_ELEMENTWISE_ROWS),
    _functions(
        "8-bit multiply with a gate",
        lambda p: p.op == "multiply" and p.other_shape != p.shape,
        *_ELEMENTWISE_ROWS,
    ),
    _functions("8-bit sigmoid", lambda p: p.op == "sigmoid", *_ELEMENTWISE_ROWS),
    _functions("8-bit silu", lambda p: p.op == "silu", *_ELEMENTWISE_ROWS),
    Group("8-bit linear", ops.Linear, rows=_LAYER_ROWS),
    Group("8-bit dense convolutions", ops.Conv2d, lambda p: p.groups == 1, _LAYER_ROWS),
    Group("8-bit depthwise convolutions", ops.Conv2d, is_depthwise, (ALL_PEERS, (FLOAT32,))),
    Group("8-bit matmul", ops.Matmul, rows=(ALL_PEERS, (FLOAT32,))),
    Group("8-bit means and pools", ops.Mean | ops.Pool),
)
_NARROW_GROUPS = tuple(
    Group(
        f"{name} {work}",
        kind,
        partial(lambda name, admits, p: p.precision == name and admits(p), name, admits),
        (ALL_PEERS, (PLAIN,)),
    )
    for name in [*PRECISIONS][1:]
    for work, kind, admits in (
        ("linear with 1 to 16 rows", ops.Linear, lambda p: p.m <= 16),
        ("linear with more rows", ops.Linear, lambda p: p.m > 16),
        ("1×1 convolutions", ops.Conv2d, lambda p: p.kernel == (1, 1)),
        ("other convolutions", ops.Conv2d, lambda p: p.kernel != (1, 1)),
        ("attention", ops.Attention, lambda p: True),
    )
)
_INTEGER_TOTAL = Group("8-bit total, weighted by count", rows=((FLOAT32_MODEL,),), is_total=True)
_OVERALL = (Group("all problems"), Group("total, weighted by count", is_total=True))


def _groups(problem: Problem) -> list[Group]:
    """An op whose class no group above names gets a group of its own, named after the op."""
    named = [x for x in (*_FLOAT32_GROUPS, *_INTEGER_GROUPS) if isinstance(problem, x.kind)]
    if precision_of(problem):
        own = [x for x in _NARROW_GROUPS if isinstance(problem, x.kind)]
    elif is_8_bit(problem):
        own = [x for x in named if x in _INTEGER_GROUPS] if named else [Group(f"8-bit {problem.op}")]
        own.append(_INTEGER_TOTAL)
    else:
        own = [x for x in named if x in _FLOAT32_GROUPS] if named else [Group(problem.op)]
    return [group for group in (*own, *_OVERALL) if group.admits(problem)]


def groups_of(problem: Problem) -> list[str]:
    return [group.work for group in _groups(problem)]


def races_one_thread(problem: Problem) -> bool:
    return any((ONE_THREAD,) in group.rows for group in _groups(problem))


def groups_named(names: Iterable[str]) -> list[Group]:
    """The groups that `groups_of` gave these names for, in the order of the summary."""
    first, last = (*_FLOAT32_GROUPS, *_NARROW_GROUPS, *_INTEGER_GROUPS), (_INTEGER_TOTAL, *_OVERALL)
    known, names = {group.work for group in (*first, *last)}, dict.fromkeys(names)
    single_ops = [Group(name) for name in names if name not in known]
    return [group for group in (*first, *single_ops, *last) if group.work in names]
