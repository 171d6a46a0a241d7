"""Whatever is worked out from one tensor of bytes alone has 256 possible results, and becomes a table."""

from dataclasses import dataclass

import numpy as np

from autotune.core.dtypes import BYTE_TYPES
from autotune.graph.ir import Graph, Links, Node, Tensor
from autotune.ops import FUNCTIONS, Array

_BYTES = np.arange(256, dtype=np.uint8)
_NAMED_STEPS = 32


@dataclass(frozen=True)
class _Table:
    source: Tensor
    values: Array  # for each byte, with every rounding on the way
    steps: tuple[Node, ...] = ()  # the first functions in it and the last, which name its step


def tabulate(graph: Graph, links: Links) -> None:
    tables: dict[Tensor, _Table] = {}
    for node in graph.nodes:
        if not (table := _table(node, tables)):
            continue
        tables[node.output] = table
        if node.op != "quantize":
            continue
        unchanged = node.output.dtype == table.source.dtype and (table.values.view(np.uint8) == _BYTES).all()
        node.op, node.inputs = "reshape" if unchanged else "lookup", [table.source]
        node.options = {"table": table.values.view(np.uint8), "functions": [step.op for step in table.steps]}
        node.names = list(dict.fromkeys(name for step in table.steps for name in step.names)) or node.names


def _table(node: Node, tables: dict[Tensor, _Table]) -> _Table | None:
    if node.op == "dequantize":
        x = node.inputs[0]
        table = tables.get(x) or _Table(x, _BYTES.view(x.dtype))
        return _Table(
            table.source, node.options["quant"].dequantize(table.values).astype(np.float32), table.steps
        )
    known = [tables[x] for x in node.inputs if x in tables and x.dtype not in BYTE_TYPES]
    if len({table.source for table in known}) != 1 or node.output.shape != known[0].source.shape:
        return None
    if node.op == "quantize":
        return _Table(known[0].source, node.options["quant"].round(known[0].values), known[0].steps)
    if node.op not in FUNCTIONS or any(x not in tables and x.scalar is None for x in node.inputs):
        return None
    operands = [tables[x].values.astype(np.float64) if x in tables else x.scalar for x in node.inputs]
    with np.errstate(all="ignore"):
        values = np.asarray(FUNCTIONS[node.op].reference(*operands), np.float32)
    steps = [*dict.fromkeys(step for table in known for step in table.steps)]
    return _Table(known[0].source, values, (*steps[:_NAMED_STEPS], node))
