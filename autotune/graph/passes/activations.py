"""Finds the activations that exporters spell out, by their values rather than by the order of their nodes."""

from dataclasses import dataclass

import numpy as np

from autotune.graph.ir import Graph, Links, Node, Tensor
from autotune.ops import FUNCTIONS, Array

_KNOWN = ("gelu", "gelu_tanh", "silu", "hardswish", "hardsigmoid")

# These are smooth, or straight between their bounds. So two chains of them that agree at all the probes,
# which reach from the tiny to the huge, are the same function.
_TRACED = (
    "add",
    "subtract",
    "multiply",
    "divide",
    "negative",
    "square",
    "pow",
    "erf",
    "tanh",
    "sigmoid",
    "relu6",
    "clip",
    "hardsigmoid",
)
_SIZES = np.concatenate([np.arange(1, 128) / 16 - 0.01, np.logspace(-6, 38, 89)])
_PROBES = np.concatenate([-_SIZES, [0], _SIZES])
_TOLERANCE = 4e-7  # of max(|x|, |y|): the constants are rounded to float32
_MOST_NODES = 12


@dataclass(frozen=True)
class _Trace:
    source: Tensor
    values: Array
    nodes: tuple[Node, ...] = ()


def recognise_spelled_activations(graph: Graph, links: Links) -> None:
    known = {name: FUNCTIONS[name].reference(_PROBES) for name in _KNOWN}
    # A chain may start at any of its tensors, so each has a trace from every one of the last few.
    traces: dict[Tensor, dict[Tensor, _Trace]] = {}
    for node in graph.nodes:
        tensors = [x for x in node.inputs if x.scalar is None]
        if (
            node.op not in _TRACED
            or node.quants
            or not tensors
            or any(x.shape != node.output.shape for x in tensors)
        ):
            continue
        given = {x: {x: _Trace(x, _PROBES), **traces.get(x, {})} for x in tensors}
        traces[node.output] = found = {}
        for source in given[tensors[0]]:
            if not all(source in each for each in given.values()):
                continue
            nodes = (*dict.fromkeys(each for x in tensors for each in given[x][source].nodes), node)
            operands = (
                given[x][source].values if x in given else np.float64(x.scalar or 0) for x in node.inputs
            )
            if len(nodes) <= _MOST_NODES:
                found[source] = _Trace(source, np.asarray(FUNCTIONS[node.op].reference(*operands)), nodes)
        for trace in found.values():
            alike = (name for name, values in known.items() if _agree(trace.values, values, name))
            if len(trace.nodes) > 1 and (name := next(alike, None)):
                node.names = list(dict.fromkeys(name for each in trace.nodes for name in each.names))
                node.op, node.inputs = name, [trace.source]
                break


def _agree(values: Array, expected: Array, name: str) -> bool:
    scale = 1 if name == "hardsigmoid" else np.minimum(np.abs(_PROBES), np.maximum(np.abs(expected), 8))
    return bool((np.abs(values - expected) <= _TOLERANCE * scale).all())
