"""PyTorch's elementwise functions, and those that oneDNN can fuse into a layer."""

from collections.abc import Callable
from functools import partial

import torch

from autotune.bench.peers.eager import Eager
from autotune.bench.peers.operands import Layer
from autotune.bench.peers.programs import COMPARISONS

Call = Callable[[], torch.Tensor]
PostOp = tuple[str, list[float], str]  # oneDNN's name for an activation, its scalars and its algorithm

NO_POST_OP: PostOp = ("none", [], "")

_SAME_NAME = """abs negative square reciprocal sqrt rsqrt floor ceil round trunc exp expm1 log log2 log10
log1p sin cos tan asin acos atan sinh cosh tanh erf sigmoid add subtract multiply divide minimum maximum pow
atan2 clip where"""

_nn = torch._C._nn  # what torch.nn.functional calls; only here do these take `out=`
_COMPARE = (torch.lt, torch.le, torch.gt, torch.ge, torch.eq, torch.ne)

_FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    **{name: getattr(_nn, name) for name in ("silu", "gelu", "hardsigmoid", "hardswish", "softplus")},
    **dict(zip(COMPARISONS, _COMPARE, strict=True)),
    "gelu_tanh": partial(_nn.gelu, approximate="tanh"),
    "leaky_relu": _nn.leaky_relu,
    "relu": partial(torch.clamp_min, min=0.0),
    "relu6": partial(torch.clamp, min=0.0, max=6.0),
}

EAGER = Eager(_FUNCTIONS, torch.from_numpy, takes_numbers=("pow", "clip", "leaky_relu"))

# The activation's own parameters, such as clip's bounds, are appended to the scalars.
_POST_OPS: dict[str | None, PostOp] = {
    None: NO_POST_OP,
    **{
        name: (name, [], "") for name in ("relu", "leaky_relu", "sigmoid", "tanh", "hardsigmoid", "hardswish")
    },
    "relu6": ("hardtanh", [0.0, 6.0], ""),
    "clip": ("hardtanh", [], ""),
    "silu": ("swish", [], ""),
    "gelu": ("gelu", [], "none"),
    "gelu_tanh": ("gelu", [], "tanh"),
}


def post_op(layer: Layer) -> PostOp | None:
    if layer.activation not in _POST_OPS:
        return None
    name, scalars, algorithm = _POST_OPS[layer.activation]
    return name, [*scalars, *layer.parameters], algorithm


def finished(product: Call, layer: Layer, residual: torch.Tensor | None = None) -> Call:
    """Runs `product`, then adds the residual and applies the activation in place."""
    if residual is None and layer.activation is None:
        return product
    activate = _FUNCTIONS[layer.activation] if layer.activation else None

    def call() -> torch.Tensor:
        y = product()
        if residual is not None:
            y.add_(residual)
        return activate(y, *layer.parameters, out=y) if activate else y

    return call
