"""A problem's operands and options, in the terms that several peers need."""

from dataclasses import dataclass, replace

import numpy as np

from autotune.bench.case import Arrays, aligned
from autotune.ops import Array, Attention, BatchNorm, Conv2d, ConvTranspose2d, Linear, Matmul, Pool
from autotune.ops.activation import Activation
from autotune.ops.elementwise.batchnorm import EPS

Windowed = Conv2d | ConvTranspose2d | Pool


@dataclass(frozen=True)
class Layer:
    """activation(x · weight + bias + residual), for any op with weights."""

    x: Array
    weight: Array
    bias: Array
    residual: Array | None
    activation: str | None
    parameters: tuple[float, ...]  # of the activation

    @classmethod
    def of(cls, problem: Linear | Conv2d | ConvTranspose2d | BatchNorm, arrays: Arrays) -> "Layer":
        activation = split_activation(problem.activation)
        return cls(arrays["x"], arrays["weight"], arrays["bias"], arrays.get("residual"), *activation)

    def over_pixels(self) -> "Layer":
        """A convolution for which `is_linear` holds, as a linear layer with a row for each pixel."""
        out_channels, channels = self.weight.shape[:2]
        return replace(
            self,
            x=self.x.reshape(-1, channels),
            weight=self.weight.reshape(out_channels, channels),
            residual=None if self.residual is None else self.residual.reshape(-1, out_channels),
        )


def factors(problem: Matmul, arrays: Arrays) -> tuple[Array, Array]:
    """Views of a matmul's operands as m×k and k×n, however they are stored."""
    a, b = arrays["a"], arrays["b"]
    return a.mT if problem.transpose_a else a, b.mT if problem.transpose_b else b


def split_activation(activation: Activation) -> tuple[str | None, tuple[float, ...]]:
    if isinstance(activation, tuple):
        return str(activation[0]), tuple(map(float, activation[1:]))
    return activation, ()


def folded_statistics(problem: BatchNorm, arrays: Arrays) -> tuple[Array, Array]:
    """A batch norm as one scale and one shift, shaped to broadcast against x."""
    scale = arrays["weight"] / np.sqrt(arrays["var"] + EPS)
    shift = arrays["bias"] - arrays["mean"] * scale
    shape = (-1, *[1] * (len(problem.shape) - 2)) if problem.layout == "nchw" else (-1,)
    return aligned(scale.reshape(shape)), aligned(shift.reshape(shape))


def is_linear(problem: Conv2d) -> bool:
    pointwise = problem.kernel == problem.stride == (1, 1) and not any(problem.window.padding)
    return pointwise and problem.groups == 1 and problem.layout == "nhwc"


def layouts_for(problem: Windowed) -> tuple[str, ...]:
    """NHWC is our best layout, so a peer may use its own best. An NCHW problem requires NCHW of everyone."""
    return ("nhwc", "nchw") if problem.layout == "nhwc" else ("nchw",)


def permutation(source: str, target: str) -> list[int]:
    return [source.index(axis) for axis in target]


def viewed_as(image: Array, source: str, target: str) -> Array:
    return image.transpose(permutation(source, target))


def attention_bias(problem: Attention, arrays: Arrays) -> tuple[Array | None, bool]:
    """A mask to add, and whether a peer's own causal flag does the rest. That flag suits only a square."""
    queries, keys, mask = problem.shape[2], arrays["k"].shape[2], arrays.get("mask")
    if not problem.causal or queries == 1 or (queries == keys and mask is None):
        return mask, problem.causal and queries > 1
    triangle = np.triu(np.full((queries, keys), -np.inf, np.float32), keys - queries + 1)
    return triangle if mask is None else triangle + mask, False
