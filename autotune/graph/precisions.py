"""A graph that holds each layer in every precision that it could have. An assignment selects its nodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from autotune.graph import calibration as calibrate
from autotune.graph.calibration import POOLS, Calibration, Channels, is_float_layer
from autotune.graph.ir import Graph, Node, Tensor, Weights
from autotune.graph.sizes import Values, product
from autotune.ops.gemm.narrow import FEW_ROWS
from autotune.ops.quant import Quant

FLOAT = "float32"
SMOOTHED = "smoothed int8"  # its input's channels are centred and scaled first
STATIC = "static int8"  # its input has a calibrated scale, and so may come as bytes from the layer before

# From the most exact to the least, as a rule.
OPTIONS = (FLOAT, "int16", SMOOTHED, "int8", STATIC, "int4")

Assignment = tuple[str, ...]  # an option for each of `layers`


class Precisions:
    def __init__(self, graph: Graph, sizes: Sequence[Values], calibration: Calibration | None = None) -> None:
        """Without a calibration, it has only the options that need none."""
        self._source, self._sizes, self._calibration = graph, sizes, calibration or {}
        self._is_top = set(graph.nodes).__contains__
        self._bytes: dict[Tensor, tuple[Tensor, Quant]] = {}
        self._quantizers: dict[Tensor, Node] = {}
        self._dequantizers: dict[Tensor, Node] = {}
        self._to_bytes: dict[Node, Node] = {}  # a layer or a pool from bytes to bytes
        self._forms: dict[Node, dict[str, list[Node]]] = {}
        self._readers: defaultdict[Tensor, list[Node | None]] = defaultdict(list)
        for _, y in graph.outputs:
            self._readers[y].append(None)
        self.graph = self._with_alternatives(graph)
        self.layers = list(self._forms)

    def options(self, index: int) -> list[str]:
        return list(self._forms[self.layers[index]])

    def own_nodes(self, index: int, option: str) -> list[Node]:
        """Those that a layer needs among neighbours that have the same option."""
        layer = self.layers[index]
        return [self._to_bytes[layer]] if option == STATIC else self._forms[layer][option]

    def uniform(self, option: str) -> Assignment:
        """That option wherever a layer has it."""
        return tuple(option if option in forms else FLOAT for forms in self._forms.values())

    def nodes(self, assignment: Assignment) -> set[Node]:
        """Those that run."""
        options = dict(zip(self.layers, assignment, strict=True))
        on_bytes = {layer for layer, option in options.items() if option == STATIC}
        given_as_bytes = {layer.output for layer in on_bytes}
        on_bytes |= {
            node
            for node in self._to_bytes
            if node.op in POOLS
            and node.inputs[0] in given_as_bytes
            and on_bytes.issuperset(self._readers[node.output])
        }
        given_as_bytes = {node.output for node in on_bytes}
        found: set[Node] = set()
        for node in self._source.all_nodes():
            readers = self._readers[node.output]
            if node not in on_bytes or on_bytes.isdisjoint(readers):
                found.update(self._forms[node][options[node]] if node in options else [node])
            else:
                found.add(self._to_bytes[node])
                found.update([] if on_bytes.issuperset(readers) else [self._dequantizers[node.output]])
            if node in on_bytes:
                found.update(self._quantizers[x] for x in node.inputs if x not in given_as_bytes)
        return found

    def selected(self, assignment: Assignment) -> Graph:
        nodes = self.nodes(assignment)

        def kept(graph: Graph) -> Graph:
            chosen = (node for node in graph.nodes if node in nodes or node.bodies)
            return replace(graph, nodes=[replace(x, bodies=[*map(kept, x.bodies)]) for x in chosen])

        return kept(self.graph)

    def _with_alternatives(self, graph: Graph) -> Graph:
        nodes: list[Node] = []
        for node in graph.nodes:
            for x in node.inputs:
                self._readers[x].append(node)
            if node.bodies:
                nodes.append(replace(node, bodies=[*map(self._with_alternatives, node.bodies)]))
                continue
            forms = {FLOAT: [node], **dict(self._dynamic_forms(node))}
            after: list[Node] = []
            if self._takes_bytes(node):
                nodes += [self._quantizer(x) for x in dict.fromkeys(node.inputs) if x not in self._quantizers]
                after = self._static_forms(node, forms)
            nodes += [*(each for form in forms.values() for each in form), *after]
            if len(forms) > 1:
                self._forms[node] = {option: forms[option] for option in OPTIONS if option in forms}
        return replace(graph, nodes=nodes)

    def _dynamic_forms(self, node: Node) -> Iterator[tuple[str, list[Node]]]:
        def narrow(precision: str, weights: Weights | None = node.weights) -> Node:
            return replace(node, options=node.options | {"precision": precision}, weights=weights)

        if node.op == "attention":
            yield "int16", [narrow("int16")]
        if not is_float_layer(node) or node.options.get("groups", 1) > 1:
            return
        x, seen = node.inputs[0], self._calibration.get(node.inputs[0])
        yield "int16", [narrow("int16")]
        has_few_rows = (
            node.op == "linear" and min(at(product(x.shape[:-1])) for at in self._sizes) <= FEW_ROWS
        )
        for precision in ("int8", "int4")[: 1 + has_few_rows]:
            yield (
                precision,
                [narrow(precision, calibrate.corrected(node, precision, seen) if seen else node.weights)],
            )
        # Padding would not be centred.
        if seen and not any(node.options.get("padding", ())) and (found := calibrate.smoothed(node, seen)):
            shape, even = (-1,) if node.op == "linear" else (-1, 1, 1), Tensor(x.name, x.shape)
            operands = [x, *(Tensor.constant(each.reshape(shape)) for each in found[:2])]
            layer = replace(narrow("int8", found[2]), inputs=[even, *node.inputs[1:]])
            yield (
                SMOOTHED,
                [Node("elementwise", operands, even, node.names[:1], {"expr": "(a - b) * c"}), layer],
            )

    def _takes_bytes(self, node: Node) -> bool:
        if not self._is_top(node) or not all(x in self._calibration for x in (*node.inputs, node.output)):
            return False
        if node.op in POOLS:
            return not node.quants and node.inputs[0] in self._dequantizers
        return (
            is_float_layer(node)
            and node.weights is not None
            and node.weights.weight.array[0].size * 255 * 128 < 2**31
        )

    def _as_bytes(self, x: Tensor, like: Channels | None = None) -> tuple[Tensor, Quant]:
        if x not in self._bytes:
            quant = (like or self._calibration[x]).quant()
            self._bytes[x] = Tensor(x.name, x.shape, quant.dtype), quant
        return self._bytes[x]

    def _quantizer(self, x: Tensor) -> Node:
        rounded, quant = self._as_bytes(x)
        self._quantizers[x] = Node("quantize", [x], rounded, [x.name], {"quant": quant})
        return self._quantizers[x]

    def _static_forms(self, node: Node, forms: dict[str, list[Node]]) -> list[Node]:
        """Adds the form that gives floats, and returns the one that gives bytes, with their way back."""
        (x, x_quant), *residual = map(self._as_bytes, node.inputs)
        seen = self._calibration[node.inputs[0]]
        y, y_quant = self._as_bytes(node.output, seen if node.op in POOLS else None)
        quants = [x_quant, y_quant, *(quant for _, quant in residual)]
        options = {name: value for name, value in node.options.items() if name != "precision"}
        on_bytes = replace(node, inputs=[x, *(each for each, _ in residual)], options=options, quants=quants)
        if node.weights:
            on_bytes.weights = calibrate.static_weights(node, seen)
            forms[STATIC] = [replace(on_bytes, quants=[x_quant, Quant(), *quants[2:]])]
        self._to_bytes[node] = replace(on_bytes, output=y)
        self._dequantizers[node.output] = Node(
            "dequantize", [y], node.output, node.names[-1:], {"quant": y_quant}
        )
        return [self._to_bytes[node], self._dequantizers[node.output]]
