"""The steps of nodes that call a kernel: each has a problem to tune, and this model's own way to plan it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np

from autotune.core.fields import words
from autotune.graph.ir import Node, Tail, Tensor
from autotune.graph.memory import Order, plain
from autotune.graph.narrow_weights import stored_layer
from autotune.graph.sizes import Sizes, is_fixed, product, replaced
from autotune.graph.steps import Step, accepted_strides
from autotune.graph.views import NHWC, Views, stored_shape
from autotune.ops import FUNCTIONS, Array, activation
from autotune.ops.quant import Quant
from autotune.workload.entry import problem_from_entry

_ROUNDED_WHEN_LOADED = ("int16", "int8", "int4")  # if the tuner chose them for float weights
_LIKE_A_TABLE = "silu"  # as in activation_in_key of templates/runtime/ops/layer/layer.c


def _emit(
    node: Node,
    views: Views,
    entry: Mapping[str, Any],
    order: Order,
    descriptor: Mapping[str, Any],
    *,
    inputs: Sequence[tuple[Tensor, Order]] = (),
    layer: Mapping[str, Any] | None = None,
    arrays: Mapping[str, Array] | None = None,
    overwritable: Sequence[int] = (),
    relabel: Callable[[str], str] = str,
    shown: Order | None = None,
) -> None:
    """All operands are in that order, unless `inputs` says otherwise. `descriptor` has all the sizes.

    With `shown`, the kernel sees its output with the axes in that other order, through strides.
    """
    entry = {"op": node.op, **entry}
    problem = problem_from_entry(_stand_in(entry))
    call = problem.call()
    call = replace(
        call,
        descriptor={**call.descriptor, **descriptor},
        layer=call.layer and {**call.layer, **(layer or {})},
    )
    accepted = accepted_strides(problem, "input")
    step = Step(
        " + ".join(node.names),
        [
            views.stored(*each, accepted)
            for each in inputs or [(x, order if x.shape else ()) for x in node.inputs]
        ],
        [views.written(y, order) for y in node.outputs],
        node=node,
        problem=problem,
        entry=None if is_fixed(entry) else entry,
        call=call,
        arrays=arrays or {},
        overwritable=overwritable,
        relabel=relabel,
    )
    if shown:
        step.outputs = [replace(views.of(node.output).view.permuted(shown), holds=(node.output, shown))]
    views.emit(step)


def _stand_in(entry: Mapping[str, Any]) -> Any:
    """The entry at some small size that it is sure to take."""
    if is_fixed(entry):
        return entry
    if entry["op"] == "attention":  # whose sizes must agree, though only some may be fixed
        kept = {name: entry[name] for name in ("op", "causal", "precision")}
        return {**kept, "shape": (1, 1, 64, 1)}
    if "kernel" not in entry:
        return replaced(entry, lambda _: 1)
    spans = [
        (n - 1) * gap + 1 + sum(entry["padding"])
        for n, gap in zip(entry["kernel"], entry.get("dilation", (1, 1)), strict=True)
    ]
    shape = [
        size if isinstance(size, int) else least
        for size, least in zip(entry["shape"], (1, *spans, 1), strict=True)
    ]
    return {**entry, "shape": shape}


def _dtypes(node: Node) -> dict[str, str]:
    if not node.quants:
        return {}
    other = {"other_dtype": node.inputs[1].dtype} if len(node.inputs) > 1 else {}
    return {"dtype": node.inputs[0].dtype, "out_dtype": node.output.dtype, **other}


def _quants(node: Node) -> dict[str, Any]:
    names = ("input_quant", "output_quant", "residual_quant")
    return {name: vars(quant) for name, quant in zip(names, node.quants, strict=False)}


def layer(node: Node, views: Views) -> None:
    assert node.weights
    x, y, weights = node.inputs[0], node.output, node.weights
    entry = {**node.options, "residual": len(node.inputs) > 1, **_dtypes(node)}
    if node.op == "linear":
        order = plain(len(y.shape))
        entry |= {"m": product(x.shape[:-1]), "n": y.shape[-1], "k": x.shape[-1]}
    else:
        order = NHWC
        entry |= {"shape": stored_shape(x.shape, NHWC), "out_channels": y.shape[1]}
    members = _quants(node)
    precision = node.options.get("precision")
    if precision and (weights.weight.integers or precision not in _ROUNDED_WHEN_LOADED):
        arrays, members = stored_layer(weights.weight, precision)
        arrays["bias"] = weights.bias
    elif node.quants and weights.integers is not None and weights.scale is not None:
        arrays = {"weight": weights.integers, "bias": weights.bias, "weight_scale": weights.scale}
    else:
        arrays = {"weight": weights.weight.array, "bias": weights.bias}
    descriptor: dict[str, Any] = {"input": stored_shape(x.shape, order)}
    relabel: Callable[[str], str] = str
    if tail := node.tail:
        # No entry spells a tail. Its sum is tuned as a residual, and its tables as an activation.
        own = activation.canonical(entry.get("activation"))
        if tail.table is not None or tail.sum_table is not None:
            entry["activation"] = _LIKE_A_TABLE
        members |= {"activation": activation.descriptor(own), "residual_quant": vars(Quant())}
        descriptor |= _tail_members(tail, y.dtype)
        tuned = words(entry["residual"] and "+res", activation.label(entry.get("activation")))
        relabel = methodcaller("replace", tuned, words(activation.label(own), _tail_label(tail)), 1)
    _emit(
        node,
        views,
        entry,
        order,
        descriptor,
        layer=members,
        arrays=arrays,
        overwritable=range(1, len(node.inputs)),
        relabel=relabel,
    )


def _tail_members(tail: Tail, dtype: str) -> dict[str, Any]:
    tables = {"table": tail.table, "sum_table": tail.sum_table}
    members: dict[str, Any] = {name: table.tolist() for name, table in tables.items() if table is not None}
    if members:
        members["table_dtype"] = dtype
    if tail.sum_quants:
        members |= {"sum_quants": [*map(vars, tail.sum_quants)], "residual_is_first": tail.residual_is_first}
    return members


def _tail_label(tail: Tail) -> str:
    return words(
        tail.table is not None and "table",
        bool(tail.sum_quants) and "+add",
        tail.sum_table is not None and "table",
    )


def _channels_first_or_last(x: Tensor, views: Views) -> tuple[Order, str]:
    order = views.of(x).order
    long = [axis for axis in order if x.shape[axis] != 1 or axis == 1]
    if long[-1] == 1 and len(order) > 2:
        return (0, *(axis for axis in order if axis > 1), 1), "nhwc"
    return plain(len(order)), "nhwc" if len(order) == 2 else "nchw"


def batchnorm(node: Node, views: Views) -> None:
    (order, layout), options = _channels_first_or_last(node.inputs[0], views), dict(node.options)
    arrays, fields = options.pop("arrays"), {"eps": options.pop("eps")}
    shape = stored_shape(node.output.shape, order)
    entry = {"shape": shape, "layout": layout, **options}
    _emit(node, views, entry, order, {"input": shape}, layer=fields, arrays=arrays, overwritable=[0])


def group_norm(node: Node, views: Views) -> None:
    x, *parameters = node.inputs
    order, layout = _channels_first_or_last(x, views)
    shape = stored_shape(x.shape, order)
    entry = {"shape": shape, "groups": node.options["groups"], "layout": layout}
    inputs = [(x, order), *((each, plain(1)) for each in parameters)]
    _emit(node, views, entry, order, {"input": shape, "eps": node.options["eps"]}, inputs=inputs)


def matmul(node: Node, views: Views) -> None:
    a, b = node.inputs
    inputs, transposed = [], {}
    for side, x in zip("ab", node.inputs, strict=True):
        order = plain(len(x.shape))
        swapped = (*order[:-2], *order[-2:][::-1])
        # Even if it must be copied, its rows are best kept whole.
        is_swapped = swapped != order and not x.is_constant and views.of(x).order[-1] == swapped[-1]
        transposed[f"transpose_{side}"] = is_swapped
        inputs.append((x, swapped if is_swapped else order))
    m, n = product(a.shape[-2:-1]), b.shape[-1] if len(b.shape) > 1 else 1
    batch = product(node.output.shape[: max(len(a.shape), len(b.shape), 2) - 2])
    entry: dict[str, Any] = {"m": m, "n": n, "k": a.shape[-1], "batch": batch, **transposed}
    if node.output.dtype == "int32":
        entry |= {"dtype": a.dtype, "other_dtype": b.dtype}
    fields = {"a": a.shape, "b": b.shape, **transposed, **node.options.get("zero_points", {})}
    _emit(node, views, entry, plain(len(node.output.shape)), fields, inputs=inputs)


def attention(node: Node, views: Views) -> None:
    q, k, _, *mask = node.inputs
    entry = {
        "shape": q.shape,
        "kv_length": k.shape[2],
        "kv_heads": k.shape[1],
        "causal": node.options["causal"],
        "precision": node.options.get("precision", "float32"),
    }
    descriptor = {
        **node.options,
        "has_scale": True,
        **dict(zip("qkv", (x.shape for x in node.inputs), strict=False)),
    }
    if mask:
        entry["mask_shape"] = descriptor["mask"] = mask[0].shape
        descriptor["mask_dtype"] = mask[0].dtype
    # The heads of a position go side by side, as the next product wants them.
    _emit(
        node,
        views,
        entry,
        (0, 2, 1, 3),
        descriptor,
        inputs=[(x, plain(4)) for x in node.inputs],
        shown=plain(4),
    )


def pool(node: Node, views: Views) -> None:
    shape = stored_shape(node.inputs[0].shape, NHWC)
    _emit(
        node,
        views,
        {"shape": shape, **node.options, **_dtypes(node)},
        NHWC,
        {"input": shape, **_quants(node)},
    )


def resize(node: Node, views: Views) -> None:
    order, layout = _channels_first_or_last(node.inputs[0], views)
    order = NHWC if layout == "nhwc" else order
    shape = stored_shape(node.inputs[0].shape, order)
    entry = {"shape": shape, "layout": layout, **node.options}
    _emit(node, views, entry, order, {"input": shape, "size_of_output": node.options["size"]})


def along_axes(node: Node, views: Views) -> None:
    order = views.of(node.inputs[0]).order
    axis = (
        order.index(node.options["axis"])
        if node.op == "softmax"
        else [*map(order.index, node.options["axes"])]
    )
    shape = stored_shape(node.inputs[0].shape, order)
    _emit(
        node, views, {"shape": shape, "axis": axis, **_dtypes(node)}, order, {"input": shape, **_quants(node)}
    )


def norm(node: Node, views: Views) -> None:
    shapes = [x.shape for x in node.inputs]
    present = dict(zip(node.options["operands"], shapes[1:], strict=True))
    _emit(
        node,
        views,
        {"shape": shapes[0]},
        plain(len(shapes[0])),
        {"input": shapes[0], "weight": (), "bias": (), **present, "eps": node.options["eps"]},
        inputs=[(x, plain(len(x.shape))) for x in node.inputs],
        overwritable=[0],
        relabel=lambda label: words(label, "residual" in present and "+res"),
    )


def conversion(node: Node, views: Views) -> None:
    order, quant = views.of(node.inputs[0]).order, node.options["quant"]
    shape = stored_shape(node.output.shape, order)
    _emit(node, views, {"shape": shape, "dtype": quant.dtype}, order, {"input": shape, "quant": vars(quant)})


def custom(node: Node, views: Views) -> None:
    problem = node.options["problem"]
    call = problem.call()
    step = Step(
        node.names[0],
        [views.stored(x, plain(len(x.shape))) for x in node.inputs],
        [views.define(node.output, plain(len(node.output.shape)))],
        problem=problem,
        call=replace(call, descriptor={**call.descriptor, "fields": problem.field_words}),
    )
    views.emit(step)


def _map(
    node: Node,
    views: Views,
    entry: Mapping[str, Any],
    order: Order,
    relabel: Callable[[str], str] = str,
    **descriptor: Any,
) -> None:
    if node.quants:
        *inputs, output = (vars(quant) for quant in node.quants)
        descriptor |= {"input_quants": inputs, "output_quant": output}
    descriptor["inputs"] = _shapes(node, order)
    entry, everything = {**entry, **_dtypes(node)}, range(len(node.inputs))
    _emit(node, views, entry, order, descriptor, overwritable=everything, relabel=relabel)


def _shapes(node: Node, order: Order) -> list[Sizes]:
    return [stored_shape(x.shape, order) if x.shape else () for x in node.inputs]


def function(node: Node, views: Views) -> None:
    order = views.leading_order(node.inputs, len(node.output.shape))
    _map(node, views, dict(zip(("shape", "other_shape"), _shapes(node, order), strict=False)), order)


def lookup(node: Node, views: Views) -> None:
    """Every table runs on one kernel, so it is tuned as the function that it is most like."""
    functions, x = node.options["functions"], node.inputs[0]
    unary = [name for name in functions if len(FUNCTIONS[name].arguments) == 1]
    like = "silu" if functions == ["sigmoid", "multiply"] else next(iter(unary), "relu")
    order, quants = views.of(x).order, [Quant(x.dtype), Quant(node.output.dtype)]
    entry, table = (
        {"op": like, "shape": stored_shape(x.shape, order)},
        node.options["table"].view(np.uint8).tolist(),
    )
    _map(
        replace(node, quants=quants), views, entry, order, lambda x: x.replace(like, "table", 1), table=table
    )


class Expressions:
    """Gives each distinct expression a name in the library."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def __call__(self, node: Node, views: Views) -> None:
        expr, order = node.options["expr"], views.leading_order(node.inputs, len(node.output.shape))
        name = self._names.setdefault(expr, f"fused{len(self._names) + 1}")
        shapes = {chr(ord("a") + index): shape for index, shape in enumerate(_shapes(node, order))}
        entry = {
            "name": name,
            "expr": expr,
            "shape": stored_shape(node.output.shape, order),
            "shapes": shapes,
        }
        _map(node, views, entry, order, lambda label: label.replace(name, expr, 1))
