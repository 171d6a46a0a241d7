"""Elementwise ops. One that the library lacks is spelled with several, which are fused again later."""

import math
from functools import partial, reduce

import numpy as np

from autotune.graph.ir import Tensor
from autotune.graph.onnx.readers.context import Context, Reader, bytes_too

_SAME_NAME = (
    "Abs Acos Asin Atan Ceil Cos Cosh Erf Exp Floor HardSwish Log Reciprocal Relu Round Sigmoid Sin Sinh"
)
_FUNCTIONS = {op: op.lower() for op in f"{_SAME_NAME} Softplus Sqrt Tan Tanh".split()}
_FUNCTIONS |= {"Neg": "negative", "Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide"}
_FUNCTIONS |= {"PRelu": "leaky_relu"}
_BINARY = ("add", "subtract", "multiply", "divide", "leaky_relu")


def _function(name: str, node: Context) -> Tensor:
    return node.apply(name, *map(node.input, range(2 if name in _BINARY else 1)))


def _variadic(name: str, node: Context) -> Tensor:
    return reduce(partial(node.apply, name), map(node.floats, range(len(node.inputs))))


def mean(node: Context) -> Tensor:
    return node.apply("divide", _variadic("add", node), len(node.inputs))


def power(node: Context) -> Tensor:
    exponent = node.input(1) if node.input(1).dtype == node.input(0).dtype else node.as_floats(node.input(1))
    if exponent.scalar == 2 and len(exponent.shape) <= len(node.input(0).shape):
        return node.apply("square", node.input(0))
    return node.apply("pow", node.input(0), exponent)


def clip(node: Context) -> Tensor:
    largest = np.finfo("float64" if node.input(0).dtype == "float64" else "float32").max
    low = node.optional(1) or Tensor.constant(node.attributes.get("min", -largest))
    high = node.optional(2) or Tensor.constant(node.attributes.get("max", largest))
    if (low.scalar, high.scalar) == (0, 6):
        return node.apply("relu6", node.input(0))
    return node.apply("clip", node.input(0), node.reshape(low, ()), node.reshape(high, ()))


def leaky_relu(node: Context) -> Tensor:
    return node.apply("leaky_relu", node.input(0), node.attributes.get("alpha", 0.01))


def hardsigmoid(node: Context) -> Tensor:
    alpha, beta = node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5)
    if math.isclose(alpha, 1 / 6, rel_tol=1e-6) and beta == 0.5:
        return node.apply("hardsigmoid", node.input(0))
    return node.apply("clip", node.apply("add", node.apply("multiply", node.input(0), alpha), beta), 0, 1)


def gelu(node: Context) -> Tensor:
    return node.apply(
        "gelu_tanh" if node.word("approximate", "none", "tanh") == "tanh" else "gelu", node.input(0)
    )


def swish(node: Context) -> Tensor:
    x, alpha = node.input(0), node.attributes.get("alpha", 1.0)
    return node.apply(
        "multiply", x, node.apply("sigmoid", x if alpha == 1 else node.apply("multiply", x, alpha))
    )


READERS: dict[str, Reader] = {
    **{op: partial(_function, name) for op, name in _FUNCTIONS.items()},
    **{op: partial(_variadic, name) for op, name in (("Sum", "add"), ("Min", "minimum"), ("Max", "maximum"))},
    "Mean": mean,
    "Pow": power,
    "Clip": clip,
    "LeakyRelu": leaky_relu,
    "HardSigmoid": hardsigmoid,
    "Gelu": gelu,
    "Swish": swish,
}
READERS |= {op: bytes_too(READERS[op]) for op in ("Min", "Max", "Clip", "Relu")}
READERS |= {op: bytes_too(READERS[op], wraps=True) for op in ("Add", "Sub", "Mul", "Div", "Abs", "Neg")}
