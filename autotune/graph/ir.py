"""A model as a few kinds of nodes. Shapes are fixed, and in ONNX's order of axes."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autotune.core.fields import Shape
from autotune.graph.limits import ConstantBudget
from autotune.ops import Array
from autotune.ops.quant import Quant

LAYERS = ("conv2d", "conv_transpose2d", "linear")


@dataclass(frozen=True)
class Integers:
    """What a constant was dequantized from. The other two broadcast against `values`."""

    values: Array
    scale: Array
    zero_point: Array

    def moved(self, move: Callable[[Array], Array]) -> "Integers":
        def each(array: Array) -> Array:
            return move(np.broadcast_to(array, self.values.shape)) if array.ndim else array

        return Integers(move(self.values), each(self.scale), each(self.zero_point))

    def dequantized(self) -> Array:
        wide = np.int16 if self.values.itemsize == 1 else np.int64
        result = np.asarray(np.subtract(self.values, self.zero_point, dtype=wide), np.float32)
        result *= self.scale
        return result


@dataclass(eq=False)
class Tensor:
    name: str
    shape: Shape
    dtype: str = "float32"
    stored: Array | None = None  # the value of a constant, unless it is still only `integers`
    integers: Integers | None = None

    @classmethod
    def constant(cls, value: Any, name: str = "") -> "Tensor":
        array = np.asarray(value, np.float32) if type(value) in (int, float) else np.asarray(value)
        return cls(name, array.shape, array.dtype.name, array)

    @classmethod
    def of_integers(cls, integers: Integers, name: str = "") -> "Tensor":
        return cls(name, integers.values.shape, integers=integers)

    @property
    def is_constant(self) -> bool:
        return self.stored is not None or self.integers is not None

    @property
    def array(self) -> Array:
        """Of a constant. Integers are dequantized only now, so the weights of an int8 layer never are."""
        if self.stored is None:
            assert self.integers
            self.stored = self.integers.dequantized()
        return self.stored

    def moved(self, move: Callable[[Array], Array]) -> "Tensor":
        """A constant, reshaped or transposed. It keeps its integers, so that its layer stays in int8."""
        if self.integers:
            return Tensor.of_integers(self.integers.moved(move), self.name)
        return Tensor.constant(move(self.array), self.name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def scalar(self) -> float | None:
        """The value of a constant that has only one."""
        is_number = self.is_constant and self.size == 1 and self.array.dtype.kind not in "OSUc"
        return float(self.array.item()) if is_number else None


@dataclass(frozen=True)
class Weights:
    """In the shapes that the library takes. With `scale`, the layer can run in int8 on `integers`."""

    weight: Tensor
    bias: Array
    integers: Array | None = None
    scale: Array | None = None  # for each output channel


@dataclass(eq=False)
class Node:
    """`op` is one of the library's, a built-in function's name among them, or one of these:

    reshape, transpose, concat, pad and cast move data; elementwise is a fused expression; lookup is a
    table of bytes; and opaque stands for a node that we cannot run.
    """

    op: str
    inputs: list[Tensor]  # a layer has x, and then its residual
    output: Tensor
    names: list[str]  # of the model's nodes that went into it
    options: dict[str, Any] = field(default_factory=dict)
    weights: Weights | None = None
    # If any side is quantized: the inputs', then the output's.
    quants: list[Quant] = field(default_factory=list)
    more_outputs: list[Tensor] = field(default_factory=list)

    @property
    def outputs(self) -> list[Tensor]:
        return [self.output, *self.more_outputs]


@dataclass
class Graph:
    inputs: list[Tensor] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)  # each after those that it reads
    outputs: list[tuple[str, Tensor]] = field(default_factory=list)  # a name may be listed twice
    refusals: list[tuple[str, str]] = field(default_factory=list)  # a node's name, and why it cannot run
    notes: list[str] = field(default_factory=list)
    dims: dict[str, int] = field(default_factory=dict)  # the symbolic ones
    budget: ConstantBudget = field(default_factory=ConstantBudget)

    def prune(self) -> None:
        """Drops the nodes whose outputs nothing needs."""
        needed, kept = {y for _, y in self.outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs) or node.op == "opaque":
                needed.update(node.inputs)
                kept.append(node)
        self.nodes = kept[::-1]


class Links:
    """Who writes and who reads each tensor, when a pass began."""

    def __init__(self, graph: Graph) -> None:
        self._producers = {node.output: node for node in graph.nodes}
        self._uses: defaultdict[Tensor, int] = defaultdict(int)
        for tensor in (*(y for _, y in graph.outputs), *(x for node in graph.nodes for x in node.inputs)):
            self._uses[tensor] += 1

    def producer(self, tensor: Tensor, *ops: str) -> Node | None:
        """If it is one of those ops, or none are named."""
        node = self._producers.get(tensor)
        return node if node and (not ops or node.op in ops) else None

    def sole_producer(self, tensor: Tensor, *ops: str) -> Node | None:
        """The same, if the tensor has just one use."""
        return self.producer(tensor, *ops) if self._uses[tensor] == 1 else None


def absorb(node: Node, producer: Node, **changes: Any) -> None:
    """Makes a node do what its producer did, with some changes, in its own place. Pruning drops the other."""
    own = {"output": node.output, "names": list(dict.fromkeys(producer.names + node.names))}
    vars(node).update(vars(producer) | own | changes)
