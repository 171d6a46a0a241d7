"""Small rewrites of a graph, in the order in which they run. None removes or moves a rounding to int8."""

from autotune.graph.ir import Graph, Links
from autotune.graph.passes import (
    aliases,
    epilogues,
    expressions,
    folding,
    integers,
    norms,
    selections,
    tables,
)

PASSES = (
    aliases.drop_identities,
    norms.recognise_group_norms,
    folding.fold_padding,
    folding.fold_channel_affines,
    epilogues.recognise_activations,
    integers.move_roundings,
    integers.quantize_layers,
    integers.split_clamps,
    tables.tabulate,
    integers.quantize_others,
    epilogues.fuse_epilogues,
    norms.fuse_residuals,
    selections.vectorize_selections,
    expressions.fuse_expressions,
)


def fuse(graph: Graph) -> None:
    graph.prune()
    for body in (body for node in graph.nodes for body in node.bodies):
        fuse(body)
    for rewrite in PASSES:
        rewrite(graph, Links(graph))
        graph.prune()
