"""The steps of nodes that call a kernel: each has a problem to tune, and this model's own way to plan it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autotune.core.fields import Shape, words
from autotune.graph.ir import Node
from autotune.graph.program import Buffer, Step
from autotune.graph.views import NHWC, Order, Views, element_bytes, plain, stored_shape
from autotune.ops import FUNCTIONS, Array
from autotune.ops.quant import Quant
from autotune.workload.entry import problem_from_entry


def _step(
    node: Node,
    entry: Mapping[str, Any],
    inputs: Sequence[Buffer],
    *outputs: Buffer,
    descriptor: Mapping[str, Any] | None = None,
    layer: Mapping[str, Any] | None = None,
    arrays: Mapping[str, Array] | None = None,
    overwritable: Sequence[int] = (),
    input_shapes: Sequence[Shape] = (),
) -> Step:
    problem = problem_from_entry({"op": node.op, **entry})
    call = problem.call()
    call = replace(
        call,
        descriptor={**call.descriptor, **(descriptor or {})},
        layer=call.layer and {**call.layer, **(layer or {})},
    )
    alike = [
        i
        for i in overwritable
        if (x := node.inputs[i]).size == node.output.size and element_bytes(x) == element_bytes(node.output)
    ]
    given = [operand.shape for operand in problem.operands() if not operand.constant]
    return Step(
        " + ".join(node.names),
        problem.label(),
        "int8" if problem.is_integer else "float32",
        inputs,
        outputs,
        problem=problem,
        call=call,
        arrays=arrays or {},
        overwritable=[inputs[index] for index in alike],
        shapes=[*(input_shapes or given), *[problem.output().shape] * len(outputs)],
    )


def _dtypes(node: Node) -> dict[str, str]:
    if not node.quants:
        return {}
    other = {"other_dtype": node.inputs[1].dtype} if len(node.inputs) > 1 else {}
    return {"dtype": node.inputs[0].dtype, "out_dtype": node.output.dtype, **other}


def _quants(node: Node) -> dict[str, Any]:
    names = ("input_quant", "output_quant")
    return {name: vars(quant) for name, quant in zip(names, node.quants, strict=False)}


def layer(node: Node, views: Views) -> Iterator[Step]:
    assert node.weights
    x, y, weights = node.inputs[0], node.output, node.weights
    entry = {**node.options, "residual": len(node.inputs) > 1, **_dtypes(node)}
    if node.op == "linear":
        order = plain(len(y.shape))
        entry |= {"m": math.prod(x.shape[:-1]), "n": y.shape[-1], "k": x.shape[-1]}
    else:
        order = NHWC
        entry |= {"shape": stored_shape(x.shape, NHWC), "out_channels": y.shape[1]}
    if node.quants and weights.integers is not None and weights.scale is not None:
        arrays = {"weight": weights.integers, "bias": weights.bias, "weight_scale": weights.scale}
    else:
        arrays = {"weight": weights.weight.array, "bias": weights.bias}
    inputs = [views.stored(each, order) for each in node.inputs]
    residuals = range(1, len(inputs)) if inputs[-1] is not inputs[0] else ()
    yield _step(
        node,
        entry,
        inputs,
        views.define(y, order),
        layer=_quants(node),
        arrays=arrays,
        overwritable=residuals,
    )


def batchnorm(node: Node, views: Views) -> Iterator[Step]:
    x, options = node.inputs[0], dict(node.options)
    order = views.of(x).order if views.of(x).order[-1] == 1 else plain(len(x.shape))
    arrays, fields = options.pop("arrays"), {"eps": options.pop("eps")}
    entry = {"shape": stored_shape(x.shape, order), "layout": "nhwc" if order[-1] == 1 else "nchw", **options}
    inputs = [views.stored(x, order)]
    yield _step(
        node, entry, inputs, views.define(node.output, order), layer=fields, arrays=arrays, overwritable=[0]
    )


def matmul(node: Node, views: Views) -> Iterator[Step]:
    a, b = node.inputs
    inputs, transposed = [], {}
    for side, x in zip("ab", node.inputs, strict=True):
        order = plain(len(x.shape))
        swapped = (*order[:-2], *order[-2:][::-1])
        transposed[f"transpose_{side}"] = (
            swapped != order and not x.is_constant and views.of(x).order == swapped
        )
        inputs.append(views.stored(x, swapped if transposed[f"transpose_{side}"] else order))
    m, n = math.prod(a.shape[-2:-1]), b.shape[-1] if len(b.shape) > 1 else 1
    entry: dict[str, Any] = {
        "m": m,
        "n": n,
        "k": a.shape[-1],
        "batch": node.output.size // max(m * n, 1),
        **transposed,
    }
    if node.output.dtype == "int32":
        entry |= {"dtype": a.dtype, "other_dtype": b.dtype}
    fields = {"a": a.shape, "b": b.shape, **transposed, **node.options.get("zero_points", {})}
    yield _step(
        node, entry, inputs, views.define(node.output, plain(len(node.output.shape))), descriptor=fields
    )


def pool(node: Node, views: Views) -> Iterator[Step]:
    entry = {"shape": stored_shape(node.inputs[0].shape, NHWC), **node.options, **_dtypes(node)}
    inputs = [views.stored(node.inputs[0], NHWC)]
    yield _step(node, entry, inputs, views.define(node.output, NHWC), descriptor=_quants(node))


def along_axes(node: Node, views: Views) -> Iterator[Step]:
    view = views.of(node.inputs[0])
    axis = (
        [*map(view.order.index, node.options["axes"])]
        if node.op == "mean"
        else view.order.index(node.options["axis"])
    )
    entry = {"shape": stored_shape(node.inputs[0].shape, view.order), "axis": axis, **_dtypes(node)}
    yield _step(node, entry, [view.buffer], views.define(node.output, view.order), descriptor=_quants(node))


def norm(node: Node, views: Views) -> Iterator[Step]:
    shapes, order = [x.shape for x in node.inputs], plain(len(node.output.shape))
    present = dict(zip(node.options["operands"], shapes[1:], strict=True))
    inputs = [views.stored(x, order) for x in node.inputs]
    step = _step(
        node,
        {"shape": shapes[0]},
        inputs,
        *(views.define(y, order) for y in node.outputs),
        descriptor={"weight": (), "bias": (), **present, "eps": node.options["eps"]},
        overwritable=[0] if inputs[0] not in inputs[1:] else [],
        input_shapes=shapes,
    )
    yield replace(step, label=words(step.label, "residual" in present and "+res"))


def conversion(node: Node, views: Views) -> Iterator[Step]:
    view, quant = views.of(node.inputs[0]), node.options["quant"]
    entry = {"shape": stored_shape(node.output.shape, view.order), "dtype": quant.dtype}
    yield _step(
        node,
        entry,
        [view.buffer],
        views.define(node.output, view.order),
        descriptor={"quant": vars(quant)},
    )


def _map(node: Node, views: Views, entry: Mapping[str, Any], order: Order, **descriptor: Any) -> Step:
    if node.quants:
        *inputs, output = (vars(quant) for quant in node.quants)
        descriptor |= {"input_quants": inputs, "output_quant": output}
    descriptor["inputs"] = _shapes(node, order)
    buffers = [views.stored(x, order) for x in node.inputs]
    entry = {**entry, **_dtypes(node)}
    return _step(
        node,
        entry,
        buffers,
        views.define(node.output, order),
        descriptor=descriptor,
        overwritable=range(len(buffers)),
        input_shapes=descriptor["inputs"],
    )


def _shapes(node: Node, order: Order) -> list[tuple[int, ...]]:
    return [stored_shape(x.shape, order) if x.shape else () for x in node.inputs]


def function(node: Node, views: Views) -> Iterator[Step]:
    order = views.leading_order(node.inputs, len(node.output.shape))
    yield _map(node, views, dict(zip(("shape", "other_shape"), _shapes(node, order), strict=False)), order)


def lookup(node: Node, views: Views) -> Iterator[Step]:
    """Every table runs on one kernel, so it is tuned as the function that it is most like."""
    functions, x = node.options["functions"], node.inputs[0]
    unary = [name for name in functions if len(FUNCTIONS[name].arguments) == 1]
    like = "silu" if functions == ["sigmoid", "multiply"] else next(iter(unary), "relu")
    order, quants = views.of(x).order, [Quant(x.dtype), Quant(node.output.dtype)]
    entry = {"op": like, "shape": stored_shape(x.shape, order)}
    step = _map(
        replace(node, quants=quants), views, entry, order, table=node.options["table"].view(np.uint8).tolist()
    )
    yield replace(step, label=step.label.replace(like, "table", 1))


class Expressions:
    """Gives each distinct expression a name in the library."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def __call__(self, node: Node, views: Views) -> Iterator[Step]:
        expr, order = node.options["expr"], views.leading_order(node.inputs, len(node.output.shape))
        name = self._names.setdefault(expr, f"fused{len(self._names) + 1}")
        shapes = {chr(ord("a") + index): shape for index, shape in enumerate(_shapes(node, order))}
        entry = {
            "name": name,
            "expr": expr,
            "shape": stored_shape(node.output.shape, order),
            "shapes": shapes,
        }
        step = _map(node, views, entry, order)
        yield replace(step, label=step.label.replace(name, expr, 1))
