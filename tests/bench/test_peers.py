"""Every form of every installed peer computes the problem that it is given."""

import sys

import numpy as np
import pytest

from autotune.bench.case import Case, Form
from autotune.bench.peers import PEERS, Peer, is_installed, load_peer
from autotune.workload import problem_from_entry

CONV = {"op": "conv2d", "shape": [2, 9, 8, 6], "out_channels": 10}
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
    {"op": "subtract", "shape": [5, 7], "other_shape": [7]},
    *(
        {"op": op, "shape": [5, 7]}
        for op in ("add", "multiply", "divide", "minimum", "maximum", "relu", "relu6")
    ),
]


@pytest.fixture(scope="module", params=PEERS)
def peer(request: pytest.FixtureRequest) -> Peer:
    # Not importorskip, which would import the peer before its telemetry is off.
    if not is_installed(request.param):
        pytest.skip(f"{request.param} is not installed")
    return load_peer(request.param)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: problem_from_entry(entry).label())
def test_every_form_is_right_and_leaves_the_inputs_alone(peer: Peer, entry: dict[str, object]) -> None:
    problem = problem_from_entry(entry)
    case = Case.of(problem)
    verdicts = {form.name: case.is_solved_by(form) for form in peer.forms(problem, case.arrays, 1)}
    assert verdicts
    assert verdicts == dict.fromkeys(verdicts, True)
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
    assert case.is_solved_by(Form("right", lambda: a @ b))
    assert not case.is_solved_by(Form(fault, lambda: outputs[fault]))
