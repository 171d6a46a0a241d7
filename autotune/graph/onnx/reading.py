"""Walks a model's nodes: folds those on constants, reads those that we know, and lists the rest."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from autotune.graph.ir import Graph, Node, Tensor
from autotune.graph.onnx.inference import evaluate, output_types, tensor_of
from autotune.graph.onnx.inputs import read_inputs
from autotune.graph.onnx.loading import load_model, opsets_of
from autotune.graph.onnx.readers import READERS, Context
from autotune.util.errors import InputError

_NOT_CONSTANT = ("Random", "Bernoulli", "Multinomial")
# Their readers remember what a constant was dequantized from.
_RENAMES = ("Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_OWN_FOLDING = ("QuantizeLinear", "DequantizeLinear", *_RENAMES)
# In older opsets the evaluator gives these another meaning than the standard does.
_EVALUATED_SINCE = {"Softmax": 13, "LogSoftmax": 13, "Hardmax": 13, "BatchNormalization": 14}

Value = Tensor | None  # None if even its shape is unknown, or for an optional input that is absent


def read_graph(path: Path, dims: Mapping[str, int]) -> Graph:
    model, graph = load_model(path), Graph()
    values: dict[str, Value] = {tensor.name: _constant(tensor) for tensor in model.graph.initializer}
    read_inputs(graph, [value for value in model.graph.input if value.name not in values], dims)
    values |= {tensor.name: tensor for tensor in graph.inputs}
    used = _used_names(model.graph)
    walk = _Walk(model, graph, values, used)
    for number, node in enumerate(model.graph.node):
        if used.intersection(node.output):
            walk.visit(node, node.name or f"{node.op_type} {number}")
    for output in model.graph.output:
        if output.name not in values:
            raise InputError(f"no node gives the output {output.name!r}")
        if tensor := values[output.name]:
            graph.outputs.append((output.name, tensor))
    return graph


def _used_names(graph: Any) -> set[str]:
    """The tensors that the outputs depend on. A node that gives none of them need not be supported."""
    used = {output.name for output in graph.output}
    for node in reversed(graph.node):
        if used.intersection(node.output):
            used.update(_reads(node))
    return used


def _reads(node: Any) -> list[str]:
    """The body of an If or a Loop may read any tensor around it."""
    return [
        *filter(None, node.input),
        *(name for body in _bodies(node) for name in sorted(_used_names(body))),
    ]


def _bodies(node: Any) -> list[Any]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _constant(tensor: Any) -> Tensor:
    try:
        return Tensor.constant(numpy_helper.to_array(tensor), tensor.name)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise InputError(f"the tensor {tensor.name!r} is damaged: {error}") from None


class _Walk:
    def __init__(self, model: Any, graph: Graph, values: dict[str, Value], used: set[str]) -> None:
        self._graph, self._values, self._opsets = graph, values, opsets_of(model)
        self._declared = {value.name: value.type for value in (*model.graph.value_info, *model.graph.output)}
        self._used = used

    def visit(self, node: Any, name: str) -> None:
        if missing := [each for each in node.input if each and each not in self._values]:
            raise InputError(f"the node {name!r} reads {missing[0]!r}, which no earlier node gives")
        inputs = [self._values[each] if each else None for each in node.input]
        op = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        is_blind = any(each and not tensor for each, tensor in zip(node.input, inputs, strict=True))
        mark = len(self._graph.nodes)
        try:
            if is_blind and op in READERS:  # another refusal is the cause
                outputs = self._opaque(node, name)
            else:
                folded = None if is_blind else self._folded(node, op, inputs)
                outputs = folded or self._read(node, op, name, inputs)
        except InputError as error:
            del self._graph.nodes[mark:]
            self._graph.refusals.append((name, f"{op}: {error}"))
            outputs = self._opaque(node, name)
        self._values |= dict(zip(node.output, outputs, strict=False))

    def _read(self, node: Any, op: str, name: str, inputs: Sequence[Value]) -> Sequence[Value]:
        if op not in READERS:
            raise InputError("this op is not supported")
        if any(output in self._used for output in node.output[1:] if output):
            raise InputError("only its first output is supported")
        try:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            return [READERS[op](Context(self._graph, name, inputs, attributes, self._opsets.get("", 0)))]
        except InputError:  # a ValueError too
            raise
        except (IndexError, KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise InputError(f"its inputs or attributes are malformed ({error})") from None

    def _folded(self, node: Any, op: str, inputs: Sequence[Value]) -> Sequence[Value] | None:
        """None if the node is not constant, or its reader folds it."""
        if op.startswith(_NOT_CONSTANT) or op in _OWN_FOLDING or _bodies(node):
            return None
        if not onnx.defs.has(op) or self._opsets.get("", 0) < _EVALUATED_SINCE.get(op, 0):
            return None
        arrays = {name: tensor.value for name, tensor in zip(node.input, inputs, strict=True) if tensor}
        if op in ("Shape", "Size") and inputs and inputs[0]:
            arrays = {node.input[0]: np.broadcast_to(False, inputs[0].shape)}
        if any(array is None for array in arrays.values()):
            return None
        try:
            results = evaluate(node, arrays, self._opsets)
            return [
                Tensor.constant(np.asarray(result), name)
                for name, result in zip(node.output, results, strict=False)
            ]
        except Exception as error:  # the evaluator has no error of its own
            if op in READERS:
                return None
            raise InputError(
                f"its constant value cannot be worked out ({' '.join(str(error).split())[:200]})"
            ) from None

    def _opaque(self, node: Any, name: str) -> Sequence[Value]:
        """Finds the shapes beyond a node that we cannot run, so that the layers there can still be tuned."""
        given = {each: tensor for each in _reads(node) if (tensor := self._values.get(each))}
        inferred, dims = output_types(node, given, self._opsets), self._graph.dims
        outputs = [
            tensor_of(each, inferred.get(each), dims) or tensor_of(each, self._declared.get(each), dims)
            for each in node.output
        ]
        for output in [*filter(None, outputs)] or [Tensor(name, ())]:
            self._graph.nodes.append(Node("opaque", list(given.values()), output, [name]))
        return outputs
