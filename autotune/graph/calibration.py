"""Uses what samples show of each channel to lose less when a layer's numbers are rounded."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from autotune.graph.ir import Graph, Node, Tensor, Weights
from autotune.ops import Array
from autotune.ops.gemm.precision import rounded_weights
from autotune.ops.quant import Quant

POOLS = ("max_pool2d", "avg_pool2d")

_HEADROOM = 1.1  # over the range that the samples had
_MOST_BOOST = 2  # of a channel over the median one; it may be weak only on these samples
_TINY = 1e-20


@dataclass(frozen=True)
class Channels:
    """The values that each channel of a tensor took."""

    low: Array
    high: Array
    total: Array
    count: int

    @classmethod
    def of(cls, array: Array) -> "Channels":
        """The channels are its last axis."""
        rows = array.reshape(-1, array.shape[-1])
        return cls(rows.min(0), rows.max(0), rows.sum(0, float), len(rows))

    def __or__(self, other: "Channels") -> "Channels":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Channels(low, high, self.total + other.total, self.count + other.count)

    def __truediv__(self, scales: Array) -> "Channels":
        return Channels(self.low / scales, self.high / scales, self.total / scales, self.count)

    @property
    def mean(self) -> Array:
        return self.total / self.count

    def reach(self, centre: Array | float = 0.0) -> Array:
        return np.asarray(np.maximum(self.high - centre, centre - self.low))

    def quant(self) -> Quant:
        return Quant.spanning("uint8", _HEADROOM * float(self.low.min()), _HEADROOM * float(self.high.max()))


Calibration = Mapping[Tensor, Channels]


def is_float_layer(node: Node) -> bool:
    """One whose weights the file holds as floats, and so may be rounded in any way."""
    weights = node.weights
    is_plain = node.op in ("linear", "conv2d") and not node.quants
    return bool(is_plain and weights and weights.weight.size and not weights.weight.integers)


def _filters(layer: Node) -> Array:
    """By group, output, input channel and tap."""
    assert layer.weights
    weight, groups = layer.weights.weight.array, layer.options.get("groups", 1)
    return weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)


def _by_input(layer: Node, values: Array) -> Array:
    return values.reshape(layer.options.get("groups", 1), 1, -1, 1)


def _with(layer: Node, filters: Array, bias: Array) -> Weights:
    assert layer.weights
    shape = layer.weights.weight.array.shape
    return Weights(Tensor.constant(filters.astype(np.float32).reshape(shape)), bias.astype(np.float32))


def _input_norms(layer: Node) -> Array:
    """How much each input channel counts, where each output has a scale of its own."""
    filters = _filters(layer)
    largest = np.abs(filters).max((2, 3), keepdims=True) if filters.shape[0] > 1 else 1
    return np.asarray(
        np.sqrt(np.square(filters / np.maximum(largest, _TINY), dtype=float).sum((1, 3))).ravel()
    )


def _balance(reach: Array, norms: Array) -> Array:
    """Divisors for an input's channels that leave it and the weights equally uneven."""
    scales = np.sqrt(reach.clip(_TINY) / norms.clip(_TINY))
    is_live = (reach > _TINY) & (norms > _TINY)
    scales = (
        np.where(is_live, scales / np.median(scales[is_live]), 1) if is_live.any() else np.ones_like(scales)
    )
    return np.asarray(scales.clip(1 / _MOST_BOOST, 1 << 10))


def corrected(layer: Node, precision: str, x: Channels) -> Weights:
    """With a bias that takes out the mean error of the rounded weights."""
    assert layer.weights
    filters = _filters(layer)
    rounded = rounded_weights(filters.reshape(len(layer.weights.bias), -1), precision)
    lost = ((filters - rounded.reshape(filters.shape)) * _by_input(layer, x.mean)).sum((2, 3))
    return Weights(layer.weights.weight, (layer.weights.bias + lost.ravel()).astype(np.float32))


def static_weights(layer: Node, x: Channels) -> Weights:
    """For an input that is already bytes."""
    weights = corrected(layer, "int8", x)
    rows = weights.weight.array.reshape(len(weights.bias), -1)
    scale = np.abs(rows).max(1) / np.float32(127)
    integers = np.rint(rows / np.where(scale, scale, 1)[:, None]).astype(np.int8)
    return replace(weights, integers=integers.reshape(weights.weight.array.shape), scale=scale)


def smoothed(layer: Node, x: Channels) -> tuple[Array, Array, Weights] | None:
    """Each channel's centre and factor, and the weights for (x - centre) * factor; or None if no use."""
    assert layer.weights
    filters, norms, centre = _filters(layer), _input_norms(layer), x.mean.astype(np.float32)
    factors = (1 / _balance(x.reach(centre), norms)).astype(np.float32)
    # The input's step follows its largest channel, and reaches an output through all of its weights.
    before = x.reach().max() * np.linalg.norm(norms)
    if not (x.reach(centre) * factors).max() * np.linalg.norm(norms / factors) < 0.7 * before:
        return None
    bias = layer.weights.bias + (filters * _by_input(layer, centre.astype(float))).sum((2, 3)).ravel()
    return centre, factors, _with(layer, filters / _by_input(layer, factors), bias)


def equalized(graph: Graph, calibration: Calibration) -> tuple[Graph, Calibration]:
    """Moves the scale of outlier channels into the weights, wherever that needs no further step.

    The scales are powers of two, so in float32 no result changes.
    """
    graph, calibration = graph.copy(), dict(calibration)
    readers: defaultdict[Tensor, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        for x in dict.fromkeys(node.inputs):
            readers[x].append(node)
    producers, outputs = {node.output: node for node in graph.nodes}, {y for _, y in graph.outputs}
    for group in _tied_tensors(graph):
        nodes = [producers.get(x) for x in group] + [node for x in group for node in readers[x]]
        layers = [(node, x) for x in group for node in readers[x] if node.weights and node.inputs[0] is x]
        if (
            not all(node and (node.op in POOLS or is_float_layer(node)) for node in nodes)
            or len({node.op == "linear" for node in nodes if node}) > 1  # whose channels are another axis
            or not all(x in calibration and x not in outputs and _keeps_scale(producers[x]) for x in group)
            or not layers
        ):
            continue
        reach = np.max([calibration[x].reach() for _, x in layers], 0)
        norms = np.linalg.norm([_input_norms(node) for node, _ in layers], axis=0)
        scales = np.exp2(np.rint(np.log2(_balance(reach, norms))))
        for node, _ in layers:
            _reweigh(node, _by_input(node, scales), 1.0)
        for x in group:
            calibration[x] /= scales
            if producers[x].weights:
                _reweigh(
                    producers[x], 1 / scales.reshape(*_filters(producers[x]).shape[:2], 1, 1), 1 / scales
                )
    return graph, calibration


def _reweigh(layer: Node, factors: Array, bias_factors: Array | float) -> None:
    assert layer.weights
    layer.weights = _with(layer, _filters(layer) * factors, layer.weights.bias * bias_factors)
    layer.options.pop("precision", None)  # 16-bit floats may no longer hold them


def _keeps_scale(node: Node) -> bool:
    activation = node.options.get("activation")
    return activation in (None, "relu") or activation[0] == "leaky_relu"


def _tied_tensors(graph: Graph) -> list[list[Tensor]]:
    """Layers' outputs, with all that must share their scales: residuals, and what is pooled from them."""
    groups: dict[Tensor, list[Tensor]] = {}
    for node in graph.nodes:
        if node.op in POOLS or is_float_layer(node):
            tied = node.inputs[:1] if node.op in POOLS else node.inputs[1:]
            group = groups.setdefault(tied[0], [tied[0]]) if tied else []
            group.append(node.output)
            groups[node.output] = group
    return list({id(group): group for group in groups.values()}.values())
