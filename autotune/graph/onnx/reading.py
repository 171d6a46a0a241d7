"""Walks a model's nodes: folds those on constants, reads those that we know, and lists the rest.

A function's body is walked where it is called, so it keeps its own opset and its default attributes.
"""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

from autotune.graph.ir import Graph, Node, Tensor
from autotune.graph.limits import MAX_NESTING, MAX_NODES
from autotune.graph.onnx import folding, structure
from autotune.graph.onnx.inference import output_types, tensor_of
from autotune.graph.onnx.inputs import read_inputs
from autotune.graph.onnx.loading import ModelFile
from autotune.graph.onnx.readers import READERS, Context
from autotune.util.errors import InputError

LEAST_OPSET = 7

Value = Tensor | None  # None if even its shape is unknown, or for an optional input that is absent


@dataclass(frozen=True)
class _Scope:
    """What the nodes of a graph, a branch or a function's body can see."""

    values: ChainMap[str, Value]
    opsets: Mapping[str, int]
    declared: Mapping[str, Any] = field(default_factory=dict)  # the types that the file gives tensors
    attributes: Mapping[str, Any] = field(default_factory=dict)  # of the function's call
    absent: frozenset[str] = frozenset()  # the function's inputs that its call left out
    prefix: str = ""  # of the nodes' names
    depth: int = 0


def read_graph(path: Path, dims: Mapping[str, int]) -> Graph:
    graph = Graph()
    file = ModelFile(path, graph.budget)
    walk, proto = _Walk(file, graph), file.model.graph
    names = [output.name for output in proto.output]
    nodes, used = structure.needed_nodes(proto.node, names)
    constants = _initializers(proto)
    read_inputs(graph, [value for value in proto.input if value.name not in constants], dims, used)
    declared = {value.name: value.type for value in (*proto.value_info, *proto.output)}
    scope = _Scope(ChainMap({x.name: x for x in graph.inputs}), structure.opsets_of(file.model), declared)
    walk.nodes(nodes, used, constants, scope)
    graph.outputs = [(name, y) for name, y in zip(names, _outputs(names, scope), strict=True) if y]
    return graph


def _initializers(graph: Any) -> dict[str, Any]:
    return {x.name: x for x in graph.initializer} | {x.values.name: x for x in graph.sparse_initializer}


def _outputs(names: Sequence[str], scope: _Scope) -> list[Value]:
    if missing := [name for name in names if name and name not in scope.values]:
        raise InputError(f"no node gives the output {missing[0]!r}")
    return [scope.values.get(name) for name in names]


class _Walk:
    def __init__(self, file: ModelFile, graph: Graph) -> None:
        self._file, self._graph, self._functions = file, graph, structure.functions_of(file.model)
        self._visits = 0
        structure.require_few_nodes(file.model, self._functions)

    def nodes(
        self, nodes: Iterable[tuple[int, Any]], used: set[str], constants: Mapping[str, Any], scope: _Scope
    ) -> None:
        scope.values.update({name: self._file.tensor(x) for name, x in constants.items() if name in used})
        for number, node in nodes:
            # A graph that is passed to a function as an attribute is only counted here.
            self._visits += 1
            if max(self._visits, len(self._graph.nodes)) > MAX_NODES or scope.depth > MAX_NESTING:
                raise InputError(
                    f"it passes the limit of {MAX_NODES:,} nodes, or of {MAX_NESTING} nested graphs"
                )
            name = scope.prefix + (node.name or f"{node.op_type} {number}")
            if missing := [x for x in node.input if x and x not in scope.values and x not in scope.absent]:
                raise InputError(f"the node {name!r} reads {missing[0]!r}, which no node gives")
            wanted = [output in used for output in node.output]
            outputs = self._visit(_resolved(node, scope), name, wanted, scope)
            scope.values.update(zip(node.output, outputs, strict=False))

    def _visit(self, node: Any, name: str, wanted: Sequence[bool], scope: _Scope) -> Sequence[Value]:
        inputs = [scope.values[each] if each else None for each in node.input]
        inner = replace(scope, declared={}, prefix=f"{name}/", depth=scope.depth + 1)
        if function := structure.function_for(node, self._functions):
            return self._call(function, node, inputs, wanted, inner)
        op = ".".join(filter(None, (structure.domain_of(node), node.op_type)))
        if op == "If" and inputs and inputs[0] and inputs[0].scalar is not None:
            return self._branch(node, bool(inputs[0].scalar), wanted, inner)
        opset = scope.opsets.get("", 0)
        if opset < LEAST_OPSET and opset < _last_change(op):
            raise InputError(
                f"has opset {opset}, expected {LEAST_OPSET} or newer; onnx.version_converter upgrades it"
            )
        is_blind = any(each and not tensor for each, tensor in zip(node.input, inputs, strict=True))
        if is_blind and (op in READERS or op in ("Shape", "Size")):  # another refusal is the cause
            return self._opaque(node, name, scope)
        mark = len(self._graph.nodes)
        try:
            if is_blind:
                raise _unsupported(op)
            return self._read(node, op, Context(self._graph, name, inputs, {}, opset, len(wanted)), wanted)
        except InputError as error:
            del self._graph.nodes[mark:]
            self._graph.refusals.append((name, f"{op}: {error}"))
            return self._opaque(node, name, scope)

    def _call(
        self, function: Any, node: Any, inputs: Sequence[Value], wanted: Sequence[bool], scope: _Scope
    ) -> list[Value]:
        given = {
            name: x for name, actual, x in zip(function.input, node.input, inputs, strict=False) if actual
        }
        scope = replace(
            scope,
            values=ChainMap(given),
            opsets={**scope.opsets, **structure.opsets_of(function)},
            attributes={each.name: each for each in (*function.attribute_proto, *node.attribute)},
            absent=frozenset(function.input) - given.keys(),
        )
        return self._body(function.node, function.output, wanted, {}, scope)

    def _branch(self, node: Any, condition: bool, wanted: Sequence[bool], scope: _Scope) -> list[Value]:
        taken = "then_branch" if condition else "else_branch"
        body = next((each.g for each in node.attribute if each.name == taken), onnx.GraphProto())
        scope = replace(scope, values=scope.values.new_child())
        return self._body(body.node, [x.name for x in body.output], wanted, _initializers(body), scope)

    def _body(
        self,
        nodes: Any,
        outputs: Sequence[str],
        wanted: Sequence[bool],
        constants: Mapping[str, Any],
        scope: _Scope,
    ) -> list[Value]:
        names = [name if is_wanted else "" for name, is_wanted in zip(outputs, wanted, strict=False)]
        self.nodes(*structure.needed_nodes(nodes, filter(None, names)), constants, scope)
        return _outputs(names, scope)

    def _read(self, node: Any, op: str, context: Context, wanted: Sequence[bool]) -> Sequence[Value]:
        try:
            context = replace(
                context, attributes={each.name: self._attribute(each) for each in node.attribute}
            )
            if folding.applies(op, context):
                return folding.fold(op, node, context)
            if op not in READERS:
                raise _unsupported(op)
            context = replace(context, output_count=sum(map(bool, node.output)))
            output = READERS[op](context)
            if any(wanted[1:]):
                raise InputError("only its first output is supported")
            return [output]
        except InputError:  # a ValueError too
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise InputError(f"its inputs or attributes are malformed ({error})") from None

    def _attribute(self, attribute: Any) -> Any:
        value = helper.get_attribute_value(attribute)
        return (
            self._file.tensor(value)
            if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto)
            else value
        )

    def _opaque(self, node: Any, name: str, scope: _Scope) -> Sequence[Value]:
        """Finds the shapes beyond a node that we cannot run, so that the layers there can still be tuned."""
        given = {each: tensor for each in structure.reads(node) if (tensor := scope.values.get(each))}
        inferred, dims = output_types(node, given, scope.opsets), self._graph.dims
        outputs = [
            tensor_of(each, inferred.get(each), dims) or tensor_of(each, scope.declared.get(each), dims)
            for each in node.output
        ]
        for output in [*filter(None, outputs)] or [Tensor(name, ())]:
            self._graph.nodes.append(Node("opaque", list(given.values()), output, [name]))
        return outputs


def _unsupported(op: str) -> InputError:
    return InputError("this op is not supported" + ", except on constants" * (op in folding.OPS))


def _resolved(node: Any, scope: _Scope) -> Any:
    """A node of a function, with the attributes and the absent inputs of this call filled in."""
    if scope.absent.isdisjoint(node.input) and not any(each.ref_attr_name for each in node.attribute):
        return node
    copy = onnx.NodeProto(
        output=node.output, op_type=node.op_type, domain=node.domain, overload=node.overload
    )
    copy.input.extend("" if name in scope.absent else name for name in node.input)
    for attribute in node.attribute:
        if given := scope.attributes.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            copy.attribute.append(given)
            copy.attribute[-1].name = attribute.name
    return copy


@cache
def _last_change(op: str) -> int:
    """An opset from this one on will do, since the op stayed the same up to the oldest that we read."""
    return int(onnx.defs.get_schema(op, LEAST_OPSET).since_version) if onnx.defs.has(op, LEAST_OPSET) else 0
