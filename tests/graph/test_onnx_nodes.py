"""The onnx package's own node tests, for every op that we read. docs/models.md gives the counts."""

import re
import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from autotune import InputError
from autotune.graph.onnx import folding
from autotune.graph.onnx.readers import READERS
from tests.graph.builder import Builder, folded, run_together

pytestmark = pytest.mark.slow

# The inputs that are given as constants.
CONSTANT = {
    **dict.fromkeys(("Conv", "ConvTranspose", "Reshape", "Squeeze", "Unsqueeze", "ReduceMean"), (1,)),
    **dict.fromkeys(("Pad", "Dropout", "BatchNormalization"), range(1, 5)),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), (1, 2)),
    "QLinearConv": range(1, 9),
    "QLinearMatMul": (1, 2, 4, 5, 6, 7),
    "MatMulInteger": (2, 3),
}
OUR_TYPES = ("float32", "int8", "uint8")
KNOWN_REFUSALS = "training mode|only its first output|only 1 or 2 are supported|runtimes disagree"


def array_of(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def node_cases(ops):
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    return [
        case
        for case in cases
        if len(nodes := case.model.graph.node) == 1
        and nodes[0].op_type in ops
        and "_expanded" not in case.name
    ]


def builder_of(case):
    """None for sequences and optionals."""
    graph, (node,) = case.model.graph, case.model.graph.node
    if not all(value.type.HasField("tensor_type") for value in graph.input):
        return None
    b = Builder(case.model.opset_import[0].version, prefix=f"{case.name}/")
    arrays = {x.name: array_of(value) for x, value in zip(graph.input, case.data_sets[0][0], strict=True)}
    b.nodes.append(onnx.NodeProto())
    b.nodes[0].CopyFrom(node)
    for index, name in enumerate(node.input):
        if name:
            is_constant = index in CONSTANT.get(node.op_type, ())
            b.nodes[0].input[index] = b.constant(arrays[name]) if is_constant else b.input(value=arrays[name])
    b.nodes[0].output[:] = [name and b.prefix + name for name in node.output]
    return b.output(*(b.prefix + value.name for value in graph.output))


def has_other_types(case, builder):
    arrays = [*builder.feeds.values(), array_of(case.data_sets[0][1][0])]
    scales = [array for x in builder.constants if (array := array_of(x)).dtype.kind not in "iub"]
    return any(array.dtype.name not in OUR_TYPES for array in (*arrays, *scales))


def test_a_case_passes_or_is_refused_for_a_known_cause(tmp_path):
    counts, accepted = Counter(), {}
    for case in node_cases(READERS):
        if not (builder := builder_of(case)):
            counts["no tensor"] += 1
            continue
        try:
            builder.read(tmp_path).require_runnable()
        except InputError as error:
            known = re.search(KNOWN_REFUSALS, str(error))
            cause = "other types" if has_other_types(case, builder) else known and known[0]
            counts[cause or f"{case.name}: {error}"] += 1
        else:
            # In what these cases use, opsets differ only before 13.
            accepted.setdefault(min(builder.opset, 13), []).append((case, builder))
    for opset, group in accepted.items():
        group.sort(key=lambda pair: -pair[1].opset)
        (folder := tmp_path / str(opset)).mkdir()
        for (case, _), found in zip(group, run_together(folder, [b for _, b in group]), strict=True):
            for ours, theirs in zip(found, map(array_of, case.data_sets[0][1]), strict=True):
                options = {"rtol": case.rtol, "atol": case.atol, "err_msg": case.name, "strict": True}
                np.testing.assert_allclose(ours, theirs, **options)
            counts["passed"] += 1
    print(f"onnx {onnx.__version__}: {counts.total()} cases, {dict(counts)}")
    assert counts["passed"]
    assert not [cause for cause in counts if cause.startswith("test_")]


def test_no_case_is_wrong_on_constants(tmp_path):
    counts = Counter()
    for case in node_cases({*READERS, *folding.OPS}):
        if not (builder := builder_of(case)):
            continue
        try:
            found = folded(builder, tmp_path)
        except (AssertionError, InputError):
            counts["refused"] += 1
            continue
        for ours, theirs in zip(found, map(array_of, case.data_sets[0][1]), strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), case.name
            if theirs.dtype.kind in "OSU":
                assert ours.tolist() == theirs.tolist(), case.name
                continue
            ulp = {"float16": 2**-9, "bfloat16": 2**-6}.get(theirs.dtype.name, 0)
            options = {"rtol": max(case.rtol, ulp), "atol": case.atol, "err_msg": case.name}
            np.testing.assert_allclose(ours.astype(float), theirs.astype(float), **options)
        counts["passed"] += 1
    print(f"onnx {onnx.__version__}, on constants: {dict(counts)}")
    assert counts["passed"] > counts["refused"]
