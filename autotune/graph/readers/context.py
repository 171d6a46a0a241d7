"""What a reader knows of one ONNX node, and how it adds ours."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autotune.errors import InputError
from autotune.graph.ir import Graph, Node, Tensor, Weights
from autotune.ops import FUNCTIONS, Array
from autotune.ops.fields import Shape, broadcast


@dataclass(frozen=True)
class Context:
    graph: Graph
    name: str
    inputs: Sequence[Tensor | None]
    attributes: Mapping[str, Any]
    opset: int

    def optional(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: int) -> Tensor:
        if not (tensor := self.optional(index)):
            raise InputError(f"its input {index} is missing")
        return tensor

    def floats(self, index: int) -> Tensor:
        return require_floats(self.input(index))

    def constant(self, index: int, what: str) -> Array:
        if (value := self.input(index).value) is None:
            raise InputError(f"its {what} must be constant")
        return value

    def integers(self, index: int, name: str) -> list[int] | None:
        """An attribute, which newer opsets make an input."""
        if self.optional(index):
            return [int(value) for value in self.constant(index, name).flat]
        return list(self.attributes[name]) if name in self.attributes else None

    def text(self, name: str, default: str) -> str:
        return str(self.attributes[name].decode()) if name in self.attributes else default

    def with_inputs(self, *inputs: Tensor | None) -> "Context":
        return replace(self, inputs=inputs)

    def add(
        self,
        op: str,
        inputs: Sequence[Tensor],
        shape: Sequence[int],
        *,
        dtype: str | None = None,
        weights: Weights | None = None,
        **options: Any,
    ) -> Tensor:
        output = Tensor(self.name, tuple(map(int, shape)), dtype or inputs[0].dtype)
        self.graph.nodes.append(Node(op, list(inputs), output, [self.name], options, weights))
        return output

    def apply(self, function: str, *operands: Tensor | float) -> Tensor:
        """One of the library's elementwise functions."""
        inputs = [require_floats(x) if isinstance(x, Tensor) else Tensor.constant(x) for x in operands]
        shape = broadcast({f"input {index}": x.shape for index, x in enumerate(inputs)})
        if all(x.value is not None for x in inputs):
            with np.errstate(all="ignore"):
                return Tensor.constant(
                    np.asarray(FUNCTIONS[function].reference(*(x.value for x in inputs)), np.float32)
                )
        return self.add(function, inputs, shape)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        sizes: Shape = np.broadcast_to(False, x.shape).reshape(shape).shape
        if x.value is not None:
            return Tensor.constant(x.value.reshape(sizes))
        return x if sizes == x.shape else self.add("reshape", [x], sizes)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        if sorted(axes) != list(range(len(x.shape))):
            raise InputError(f"{list(axes)} is no order of {len(x.shape)} axes")
        if x.value is not None:
            return Tensor.constant(x.value.transpose(axes))
        return self.add("transpose", [x], [x.shape[axis] for axis in axes], axes=tuple(axes))


Reader = Callable[[Context], Tensor]


def require_floats(tensor: Tensor) -> Tensor:
    if tensor.dtype != "float32":
        raise InputError(f"it works on {tensor.dtype}, but only float32 is supported")
    return tensor


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InputError(f"axis {axis} is out of range for {rank} dimensions")
    return axis % rank
