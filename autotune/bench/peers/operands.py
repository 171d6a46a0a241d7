"""A problem's operands and options, in the terms that several peers need."""

from dataclasses import dataclass, replace

from autotune.bench.case import Arrays
from autotune.ops import Conv2d, Linear
from autotune.ops.base import Array


@dataclass(frozen=True)
class Layer:
    """activation(x · weight + bias + residual), for a linear layer or a convolution."""

    x: Array
    weight: Array
    bias: Array
    residual: Array | None
    activation: str | None
    parameters: tuple[float, ...]  # of the activation

    @classmethod
    def of(cls, problem: Linear | Conv2d, arrays: Arrays) -> "Layer":
        given = problem.activation
        name, parameters = (str(given[0]), given[1:]) if isinstance(given, tuple) else (given, ())
        numbers = tuple(map(float, parameters))
        return cls(arrays["x"], arrays["weight"], arrays["bias"], arrays.get("residual"), name, numbers)

    def over_pixels(self) -> "Layer":
        """The linear layer that a convolution is if `is_linear`."""
        out_channels, channels = self.weight.shape[:2]
        return replace(
            self,
            x=self.x.reshape(-1, channels),
            weight=self.weight.reshape(out_channels, channels),
            residual=None if self.residual is None else self.residual.reshape(-1, out_channels),
        )


def is_linear(problem: Conv2d) -> bool:
    pointwise = problem.kernel == problem.stride == (1, 1) and not any(problem.window.padding)
    return pointwise and problem.groups == 1 and problem.layout == "nhwc"


def layouts_for(problem: Conv2d) -> tuple[str, ...]:
    """NHWC is our best layout, so a peer may use its own best. Whoever asks for NCHW is bound to it."""
    return ("nhwc", "nchw") if problem.layout == "nhwc" else ("nchw",)


def permutation(source: str, target: str) -> list[int]:
    return [source.index(axis) for axis in target]


def viewed_as(image: Array, source: str, target: str) -> Array:
    return image.transpose(permutation(source, target))
