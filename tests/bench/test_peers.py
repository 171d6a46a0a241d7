"""Every form of every installed peer computes the problem that it is given."""

import sys

import numpy as np
import pytest

from autotune.bench.case import Case, Form, UnsupportedError
from autotune.bench.peers import PEERS, Peer
from autotune.ops import FUNCTIONS, Problem
from autotune.workload import problem_from_entry
from tests.bench.tools import installed, marked

CONV = {"op": "conv2d", "shape": [2, 9, 8, 6], "out_channels": 10}
UP = CONV | {"op": "conv_transpose2d", "stride": 2}
UNARY = [name for name, function in FUNCTIONS.items() if len(function.arguments) == 1]
EXPRESSIONS = [
    "a",
    "a * exp(-b) + c / (2 * 3)",
    "where(a * b <= c, 1 - a, sqrt(abs(b)) ** 2)",
    "where(a != b, relu6(a + c), 2) * leaky_relu(b - c)",
    "clip(a, -abs(c), abs(b)) + leaky_relu(a * b, c) + leaky_relu(a, 3)",
]
ENTRIES = [
    {"op": "matmul", "m": 5, "n": 7, "k": 9},
    {"op": "matmul", "m": 1, "n": 7, "k": 9, "transpose_b": True},
    {"op": "matmul", "m": 5, "n": 7, "k": 9, "transpose_a": True},
    {"op": "matmul", "m": 5, "n": 7, "k": 9, "batch": 3, "transpose_a": True, "transpose_b": True},
    {"op": "linear", "m": 1, "n": 7, "k": 9},
    {"op": "linear", "m": 5, "n": 7, "k": 9, "activation": ["clip", -1, 2]},
    {"op": "linear", "m": 5, "n": 7, "k": 9, "activation": "relu", "residual": True},
    CONV | {"kernel": 1, "activation": "relu", "residual": True},
    CONV | {"kernel": 3, "padding": 1, "stride": 2, "activation": "relu6"},
    CONV | {"kernel": [3, 2], "padding": [0, 1, 2, 3], "dilation": [1, 2], "stride": [2, 1]},
    CONV | {"kernel": 3, "activation": ["clip", -1, 2], "residual": True},
    CONV | {"kernel": 3, "layout": "nchw", "activation": "relu", "residual": True},
    CONV | {"kernel": 3, "groups": 2, "activation": "relu"},
    CONV | {"kernel": 5, "padding": 2, "groups": 6, "out_channels": 12, "activation": "leaky_relu"},
    CONV | {"kernel": 3, "layout": "nchw", "groups": 9, "out_channels": 9, "activation": "relu6"},
    UP | {"kernel": 2},
    UP | {"kernel": 4, "padding": 1, "activation": "relu", "layout": "nchw"},
    UP | {"kernel": 3, "padding": [0, 2, 1, 1], "output_padding": [1, 0], "residual": True},
    UP | {"kernel": 3, "dilation": 2, "groups": 2, "activation": "relu6"},
    *(
        {"op": op, "shape": [2, 9, 8, 6], **options}
        for op in ("max_pool2d", "avg_pool2d")
        for options in (
            {"kernel": 3, "stride": 2, "padding": 1},
            {"kernel": 2, "ceil_mode": True, "layout": "nchw"},
        )
    ),
    {"op": "avg_pool2d", "shape": [2, 9, 8, 6], "kernel": 3, "padding": 1, "count_include_pad": False},
    {"op": "subtract", "shape": [5, 7], "other_shape": [7]},
    *({"op": op, "shape": [5, 7]} for op in FUNCTIONS),
    *({"op": "linear", "m": 2, "n": 7, "k": 1, "activation": name} for name in (*UNARY, "leaky_relu")),
    *(
        {"op": "elementwise", "name": f"f{number}", "expr": expr, "shape": [5, 7]}
        | ({"shapes": {"c": [7]}} if "c" in expr else {})
        for number, expr in enumerate(EXPRESSIONS)
    ),
    {"op": "batchnorm", "shape": [2, 3, 4, 5]},
    {"op": "batchnorm", "shape": [2, 3, 4, 5], "layout": "nchw", "activation": "relu"},
    {"op": "mean", "shape": [2, 3, 4, 5], "axis": [1, 2]},
    {"op": "mean", "shape": [2, 3], "axis": [0, 1]},
    {"op": "softmax", "shape": [2, 3, 4], "axis": 1},
]
ONNX_LACKS = {"trunc", "expm1", "log1p", "atan2"}
LACKS = {"NumPy": {"erf", "gelu"}, "ONNX Runtime": ONNX_LACKS, "OpenVINO": ONNX_LACKS}
COMPILED = "torch.compile"  # seconds for each problem


@pytest.fixture(
    scope="module", params=marked(x for x in PEERS if x != COMPILED and "float32" in PEERS[x].takes)
)
def peer(request: pytest.FixtureRequest) -> Peer:
    return installed(request.param)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: problem_from_entry(entry).label())
def test_every_form_is_right_and_leaves_the_inputs_alone(peer: Peer, entry: dict[str, object]) -> None:
    problem = problem_from_entry(entry)
    if LACKS.get(peer.name, set()) & {problem.op, str(entry.get("activation"))}:
        with pytest.raises(UnsupportedError):
            check_forms(peer, problem)
    elif has_op(peer, entry):
        check_forms(peer, problem)


@pytest.mark.peers
@pytest.mark.parametrize(
    "entry",
    [
        {"op": "elementwise", "name": "f", "expr": EXPRESSIONS[3], "shape": [256, 256]},
        {"op": "batchnorm", "shape": [2, 3, 4, 5], "layout": "nchw", "activation": "relu"},
    ],
)
def test_the_compiled_form_is_right(entry: dict[str, object]) -> None:
    check_forms(installed(COMPILED), problem_from_entry(entry))


def has_op(peer: Peer, entry: dict[str, object]) -> bool:
    if peer.name == "numexpr":
        return entry["op"] in ("elementwise", "batchnorm")
    return peer.name != "NumPy" or not (
        "groups" in entry or entry["op"] in ("conv_transpose2d", "max_pool2d", "avg_pool2d")
    )


def check_forms(peer: Peer, problem: Problem) -> None:
    case = Case.of(problem)
    correct = {form.name: case.check(form).correct for form in peer.forms(problem, case.arrays, 1)}
    assert correct
    assert correct == dict.fromkeys(correct, True)
    for name, array in Case.of(problem).arrays.items():
        np.testing.assert_array_equal(case.arrays[name], array)


def test_telemetry_cannot_be_imported(peer: Peer) -> None:
    assert sys.modules["openvino_telemetry"] is None


@pytest.mark.parametrize("fault", ["bfloat16", "transposed", "unwritten", "shape"])
def test_a_faulty_output_is_caught(fault: str) -> None:
    case = Case.of(problem_from_entry({"op": "matmul", "m": 16, "n": 16, "k": 512}))
    a, b = case.arrays.values()
    outputs = {
        "bfloat16": (a.view(np.uint32) & 0xFFFF0000).view(np.float32) @ b,
        "transposed": (a @ b).T,
        "unwritten": np.where(np.arange(16) == 15, np.nan, a @ b),
        "shape": (a @ b)[None],
    }
    assert case.check(Form("right", lambda: a @ b)).correct
    assert not case.check(Form(fault, lambda: outputs[fault])).correct
