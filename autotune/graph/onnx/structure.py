"""The structure of a model's graphs and functions: the order of their nodes, and how many there are."""

import graphlib
import heapq
from collections.abc import Iterable, Mapping
from typing import Any

from autotune.graph.limits import MAX_NESTING, MAX_NODES
from autotune.util.errors import InputError

Functions = Mapping[tuple[str, str, str], Any]


def domain_of(owner: Any) -> str:
    return "" if owner.domain == "ai.onnx" else str(owner.domain)


def opsets_of(owner: Any) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in owner.opset_import}


def functions_of(model: Any) -> Functions:
    return {(domain_of(each), each.name, each.overload): each for each in model.functions}


def function_for(node: Any, functions: Functions) -> Any:
    return functions.get((domain_of(node), node.op_type, node.overload))


def bodies(node: Any) -> list[Any]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def reads(node: Any) -> list[str]:
    """Its inputs, and the tensors around it that its bodies read."""
    names = [*filter(None, node.input)]
    for body in bodies(node):
        own = {x.name for x in (*body.input, *body.initializer)}.union(*(each.output for each in body.node))
        used = [*(name for each in body.node for name in reads(each)), *(x.name for x in body.output)]
        names += [name for name in dict.fromkeys(used) if name not in own]
    return names


def needed_nodes(nodes: Any, outputs: Iterable[str]) -> tuple[list[tuple[int, Any]], set[str]]:
    """The nodes that the outputs depend on, with their numbers, and the names that they use.

    Each node comes after those that it reads, and otherwise the file's order stays.
    """
    producers: dict[str, int] = {}
    for number, node in enumerate(nodes):
        for name in filter(None, node.output):
            if producers.setdefault(name, number) != number:
                raise InputError(f"two of its nodes give {name!r}")
    used, sources = set(outputs), dict[int, list[int]]()
    pending = [producers[name] for name in used if name in producers]
    while pending:
        if (number := pending.pop()) not in sources:
            used.update(names := reads(nodes[number]))
            sources[number] = [producers[name] for name in names if name in producers]
            pending += sources[number]

    sorter, ready, order = graphlib.TopologicalSorter(sources), list[int](), []
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        raise InputError(f"its nodes form a cycle through {nodes[error.args[1][0]].output[0]!r}") from None
    while sorter.is_active():
        for number in sorter.get_ready():
            heapq.heappush(ready, number)
        sorter.done(number := heapq.heappop(ready))
        order.append((number, nodes[number]))
    return order, used


def require_few_nodes(model: Any, functions: Functions) -> None:
    """Counts the nodes that inlining would make, without making them."""
    counts: dict[int, int] = {}

    def count(nodes: Any, depth: int) -> int:
        if depth > MAX_NESTING:
            raise InputError(f"its functions call themselves, or nest deeper than the limit of {MAX_NESTING}")
        total = len(nodes)
        for node in nodes:
            total += sum(count(body.node, depth + 1) for body in bodies(node))
            if function := function_for(node, functions):
                if id(function) not in counts:
                    counts[id(function)] = count(function.node, depth + 1)
                total += counts[id(function)]
        return total

    if (total := count(model.graph.node, 0)) > MAX_NODES:
        raise InputError(f"it has {total:,} nodes with its functions inlined, but the limit is {MAX_NODES:,}")
