"""What a reader knows of one ONNX node, and how it adds ours."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autotune.core.dtypes import BYTE_TYPES
from autotune.core.fields import Shape, broadcast
from autotune.graph.ir import Graph, Node, Tensor, Weights
from autotune.ops import FUNCTIONS, Array
from autotune.ops.quant import Quant
from autotune.util.errors import InputError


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
        if min(output.shape, default=0) < 0:
            raise InputError(f"its output would have the shape {list(output.shape)}")
        if not output.size:
            return Tensor.constant(np.empty(output.shape, output.dtype))
        self.graph.nodes.append(Node(op, list(inputs), output, [self.name], options, weights))
        return output

    def apply(self, function: str, *operands: Tensor | float) -> Tensor:
        """One of the library's elementwise functions."""
        inputs = [require_floats(x if isinstance(x, Tensor) else Tensor.constant(x)) for x in operands]
        shape = broadcast_shape(*(x.shape for x in inputs))
        if all(x.value is not None for x in inputs):
            values = FUNCTIONS[function].reference(*(x.value for x in inputs))
            return Tensor.constant(np.asarray(values, np.float32))
        return self.add(function, inputs, shape)

    def as_floats(self, x: Tensor) -> Tensor:
        """Integers, as the float32 numbers nearest to them."""
        if x.dtype == "float32":
            return x
        if x.value is not None:
            return Tensor.constant(x.value.astype(np.float32))
        if x.dtype == "int32":
            return self.add("cast", [x], x.shape, dtype="float32")
        if x.dtype not in BYTE_TYPES:
            raise InputError(f"it works on {x.dtype}, but only float32, int8, uint8 and int32 are supported")
        return self.add("dequantize", [x], x.shape, dtype="float32", quant=Quant(x.dtype))

    def quantize(self, x: Tensor, quant: Quant) -> Tensor:
        if x.value is not None:
            return Tensor.constant(np.asarray(quant.round(x.value)))
        return self.add("quantize", [x], x.shape, dtype=quant.dtype, quant=quant)

    def mean(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """The axes stay, with size 1."""
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return self.add("mean", [x], shape, axes=list(axes))

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        sizes: Shape = np.broadcast_to(False, x.shape).reshape(shape).shape
        if x.value is not None:
            return x.moved(lambda array: array.reshape(sizes))
        return x if sizes == x.shape else self.add("reshape", [x], sizes)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        if sorted(axes) != list(range(len(x.shape))):
            raise InputError(f"{list(axes)} is no order of {len(x.shape)} axes")
        if x.value is not None:
            return x.moved(lambda array: array.transpose(axes))
        return self.add("transpose", [x], [x.shape[axis] for axis in axes], axes=tuple(axes))


Reader = Callable[[Context], Tensor]


def bytes_too(read: Reader, wraps: bool = False) -> Reader:
    """Extends a reader to int8 and uint8, which float32 holds exactly. Arithmetic wraps around, as in C."""

    def extended(node: Context) -> Tensor:
        dtype = node.input(0).dtype
        if dtype not in BYTE_TYPES:
            return read(node)
        y = read(node.with_inputs(*(x and node.as_floats(x) for x in node.inputs)))
        if wraps:
            y = node.apply("trunc", y)
            above = node.apply("subtract", y, int(np.iinfo(dtype).min))
            wraps_around = node.apply("floor", node.apply("multiply", above, 1 / 256))
            y = node.apply("subtract", y, node.apply("multiply", wraps_around, 256))
        return node.quantize(y, Quant(dtype))

    return extended


def broadcast_shape(*shapes: Shape) -> Shape:
    return broadcast({f"input {index}": shape for index, shape in enumerate(shapes)})


def require_floats(tensor: Tensor) -> Tensor:
    if tensor.dtype != "float32":
        raise InputError(f"it works on {tensor.dtype}, but only float32 is supported")
    return tensor


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InputError(f"axis {axis} is out of range for {rank} dimensions")
    return axis % rank
