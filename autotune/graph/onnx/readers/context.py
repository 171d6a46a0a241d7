"""What a reader knows of one ONNX node, and how it adds ours."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autotune.core.dtypes import BYTE_TYPES
from autotune.core.fields import Shape, broadcast
from autotune.graph.evaluation import evaluate
from autotune.graph.ir import Graph, Node, Tensor, Weights
from autotune.ops import Array
from autotune.ops.quant import Quant
from autotune.util.errors import InputError

_FOLDED_FLOATS = ("float64", "float16", "bfloat16")


@dataclass(frozen=True)
class Context:
    graph: Graph
    name: str
    inputs: Sequence[Tensor | None]
    attributes: Mapping[str, Any]
    opset: int
    output_count: int = 1

    def optional(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: int) -> Tensor:
        if not (tensor := self.optional(index)):
            raise InputError(f"its input {index} is missing")
        return tensor

    def floats(self, index: int) -> Tensor:
        return require_floats(self.input(index))

    def constant(self, index: int, what: str) -> Array:
        if not self.input(index).is_constant:
            raise InputError(f"its {what} must be constant")
        return self.input(index).array

    def integers(self, index: int, name: str) -> list[int] | None:
        """An attribute, which newer opsets make an input."""
        if self.optional(index):
            return [int(value) for value in self.constant(index, name).flat]
        return list(self.attributes[name]) if name in self.attributes else None

    def word(self, name: str, *allowed: str) -> str:
        """An attribute that is one of those words. Absent or empty, it is the first."""
        word = str(self.attributes.get(name, b"").decode() or allowed[0])
        if word not in allowed:
            raise InputError(f"its {name} is {word!r}, expected one of {', '.join(allowed)}")
        return word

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
        """The node's output, which is a constant if all its inputs are."""
        output = Tensor(self.name, tuple(map(int, shape)), dtype or inputs[0].dtype)
        if min(output.shape, default=0) < 0:
            raise InputError(f"its output would have the shape {list(output.shape)}")
        if not output.size:
            return self.filled(output.shape, np.zeros((), output.dtype))
        node = Node(op, list(inputs), output, [self.name], options, weights)
        if all(x.is_constant for x in inputs):
            self.graph.budget.spend(output.shape, output.dtype)
            if (value := evaluate(node)) is not None:
                return Tensor.constant(value, self.name)
        for x in (*inputs, weights.weight) if weights else inputs:
            if "float" in x.dtype and x.dtype != "float32":
                raise _not_float32(x)
        self.graph.nodes.append(node)
        return output

    def filled(self, shape: Sequence[int], value: Array) -> Tensor:
        self.graph.budget.spend(shape, value.dtype.name)
        return Tensor.constant(np.broadcast_to(value, shape), self.name)

    def apply(self, function: str, *operands: Tensor | float) -> Tensor:
        """One of the library's elementwise functions."""
        inputs = [require_floats(x if isinstance(x, Tensor) else Tensor.constant(x)) for x in operands]
        return self.add(function, inputs, broadcast_shape(*(x.shape for x in inputs)))

    def as_floats(self, x: Tensor) -> Tensor:
        """Integers, as the float32 numbers nearest to them."""
        if x.dtype == "float32":
            return x
        if x.is_constant:
            self.graph.budget.spend(x.shape)
            return Tensor.constant(x.array.astype(np.float32))
        if x.dtype == "int32":
            return self.add("cast", [x], x.shape, dtype="float32")
        if x.dtype not in BYTE_TYPES:
            raise InputError(f"it works on {x.dtype}, but only float32, int8, uint8 and int32 are supported")
        return self.add("dequantize", [x], x.shape, dtype="float32", quant=Quant(x.dtype))

    def quantize(self, x: Tensor, quant: Quant) -> Tensor:
        return self.add("quantize", [x], x.shape, dtype=quant.dtype, quant=quant)

    def mean(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """The axes stay, with size 1."""
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return self.add("mean", [x], shape, axes=list(axes))

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        sizes: Shape = np.broadcast_to(False, x.shape).reshape(shape).shape
        if sizes == x.shape:
            return x
        if not x.is_constant:
            return self.add("reshape", [x], sizes)
        if x.integers or not x.array.flags.c_contiguous:  # it may have to be copied
            self.graph.budget.spend(sizes, x.dtype)
        return x.moved(lambda array: array.reshape(sizes))

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        if sorted(axes) != list(range(len(x.shape))):
            raise InputError(f"{list(axes)} is no order of {len(x.shape)} axes")
        if x.is_constant:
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
    """A constant may be any float, in the hope that its node is folded."""
    if tensor.dtype != "float32" and not (tensor.is_constant and tensor.dtype in _FOLDED_FLOATS):
        raise _not_float32(tensor)
    return tensor


def _not_float32(tensor: Tensor) -> InputError:
    return InputError(f"it works on {tensor.dtype}, but only float32 is supported")


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InputError(f"axis {axis} is out of range for {rank} dimensions")
    return axis % rank
