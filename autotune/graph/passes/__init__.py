"""Small rewrites of a graph, in the order in which they run. None removes or moves a rounding to int8."""

from autotune.graph.ir import Graph, Links
from autotune.graph.passes import (
    activations,
    aliases,
    attention,
    epilogues,
    expressions,
    folding,
    gates,
    integers,
    movement,
    narrow,
    norms,
    products,
    selections,
    spelled_norms,
    static_products,
    tables,
    tails,
)

PASSES = (
    narrow.fuse_dynamic_layers,
    narrow.narrow_tables,
    aliases.drop_repeats,
    attention.fuse_attention,
    activations.recognise_spelled_activations,
    spelled_norms.recognise_norms,
    spelled_norms.fold_norm_affines,
    movement.hoist_functions,
    movement.reshape_before_products,
    aliases.drop_repeats,
    norms.recognise_group_norms,
    folding.fold_padding,
    folding.fold_channel_affines,
    epilogues.recognise_activations,
    static_products.spell_integer_products,
    integers.move_roundings,
    integers.quantize_layers,
    integers.split_clamps,
    tables.tabulate,
    integers.quantize_others,
    tails.fuse_tables,
    tails.fuse_sums,
    tails.fuse_tables,
    epilogues.fuse_epilogues,
    norms.fuse_residuals,
    products.merge_products,
    gates.split_means,
    narrow.narrow_layers,
    movement.split_at_concats,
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
