"""A choice between floats runs on vectors, with its comparison inside it."""

from autotune.graph.builder import Builder
from autotune.graph.ir import Graph, Links, Tensor

COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!="}


def vectorize_selections(graph: Graph, links: Links) -> None:
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        if node.op == "map" and node.options["function"] == "where" and node.output.dtype == "float32":
            condition, *choices = node.inputs
            test = links.producer(condition, "map")
            if test and test.options["function"] in COMPARISONS and test.inputs[0].dtype == "float32":
                compared, comparison = test.inputs, test.options["function"]
            else:
                numbers = Builder(graph, node.names[0]).cast(condition, "float32")
                compared, comparison = [numbers, Tensor.constant(0.0)], "not_equal"
            node.op, node.inputs, node.options = "where", [*compared, *choices], {"comparison": comparison}
        graph.nodes.append(node)
