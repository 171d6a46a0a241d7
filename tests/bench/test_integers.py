"""8-bit problems: every form of ours and of the peers, the check of their outputs, and the float32 model."""

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pytest

import autotune
from autotune.bench.case import Accuracy, Case, Form, output_for
from autotune.bench.integers import float32_model, in_direct_float32
from autotune.bench.ours import our_form
from autotune.bench.peers import ONNX_RUNTIME, PEERS
from autotune.ops import Problem
from autotune.workload import problem_from_entry, read_workload
from tests.bench.tools import installed, marked

LINEAR = {"op": "linear", "m": 5, "n": 24, "k": 40}
CONV = {"op": "conv2d", "shape": [2, 9, 8, 8], "out_channels": 16}
IMAGES = {"shape": [2, 9, 8, 6]}
EXPRESSION = {"op": "elementwise", "name": "gate", "expr": "a * sigmoid(b)", "shape": [5, 70]}
ENTRIES: list[dict[str, Any]] = [
    {"op": "quantize", "shape": [5, 70]},
    {"op": "dequantize", "shape": [5, 70], "dtype": "uint8"},
    {"op": "matmul", "m": 5, "n": 7, "k": 9, "transpose_b": True},
    {"op": "matmul", "m": 5, "n": 7, "k": 9, "batch": 2, "dtype": "uint8", "other_dtype": "uint8"},
    LINEAR,
    LINEAR | {"m": 1, "activation": "relu", "dtype": "uint8"},
    LINEAR | {"out_dtype": "float32"},
    LINEAR | {"activation": "gelu_tanh", "residual": True, "other_dtype": "uint8"},
    CONV | {"kernel": 1, "activation": "silu"},
    CONV | {"kernel": 1, "activation": "relu", "residual": True, "out_dtype": "float32"},
    CONV | {"kernel": 3, "padding": 1, "stride": 2, "activation": "relu6", "dtype": "uint8"},
    CONV | {"kernel": [3, 2], "padding": [0, 1, 2, 3], "dilation": [1, 2], "activation": "leaky_relu"},
    CONV | {"kernel": 3, "layout": "nchw", "residual": True},
    CONV | {"kernel": 3, "groups": 2},
    CONV | {"kernel": 3, "padding": 1, "groups": 8, "out_channels": 8},
    CONV | {"kernel": 5, "padding": 2, "groups": 8},
    *(IMAGES | {"op": op} for op in ("add", "subtract", "sigmoid", "silu", "relu", "tanh", "exp", "clip")),
    IMAGES | {"op": "add", "other_dtype": "float32", "out_dtype": "uint8"},
    IMAGES | {"op": "multiply", "other_shape": [2, 1, 1, 6]},
    IMAGES | {"op": "multiply", "other_shape": [6], "dtype": "uint8"},
    EXPRESSION,
    *(IMAGES | {"op": "mean", "axis": axis} for axis in ([1, 2], [2, 3], [0, 2])),
    *(
        IMAGES | {"op": op, **options}
        for op in ("max_pool2d", "avg_pool2d")
        for options in ({"kernel": 3, "stride": 2, "padding": 1}, {"kernel": 2, "layout": "nchw"})
    ),
]


def problem_of(entry: dict[str, Any]) -> Problem:
    return problem_from_entry({"dtype": "int8"} | entry)


every_problem = pytest.mark.parametrize("problem", [*map(problem_of, ENTRIES)], ids=lambda p: p.label())


@pytest.fixture(scope="module")
def kernels(tmp_path_factory: pytest.TempPathFactory) -> ModuleType:
    folder = tmp_path_factory.mktemp("integers")
    fields = "".join(f"{name} = {value!r}\n" for name, value in EXPRESSION.items())
    (folder / "bytes8.toml").write_text(f"[[kernel]]\ndtype = 'int8'\n{fields}")
    return autotune.load(autotune.tune(folder / "bytes8.toml", out=folder, budget=0, threads=1))


@every_problem
def test_our_form_is_exact(problem: Problem, kernels: ModuleType) -> None:
    case = Case.of(problem)
    assert case.check(our_form(problem, case.arrays, output_for(problem), kernels), is_ours=True) == Accuracy(
        True, True
    )


@every_problem
@pytest.mark.parametrize("name", marked(name for name, source in PEERS.items() if "8-bit" in source.takes))
def test_every_form_of_a_peer_computes_the_problem(name: str, problem: Problem) -> None:
    case = Case.of(problem)
    forms = installed(name).forms(problem, case.arrays, 1)
    correct = {form.name: case.check(form).correct for form in forms}
    assert correct or (problem.op == "matmul" and name != ONNX_RUNTIME)
    assert correct == dict.fromkeys(correct, True)
    for operand, array in Case.of(problem).arrays.items():
        np.testing.assert_array_equal(case.arrays[operand], array)


@pytest.mark.parametrize(
    "name", marked(name for name, source in PEERS.items() if "8-bit" not in source.takes)
)
def test_a_float32_peer_is_not_given_bytes(name: str) -> None:
    problem = problem_of(LINEAR)
    assert not list(installed(name).forms(problem, Case.of(problem).arrays, 1))


@pytest.mark.parametrize(
    "entry", [LINEAR, CONV | {"kernel": 3, "activation": "relu"}, IMAGES | {"op": "add"}, ENTRIES[2]]
)
def test_onnx_runtime_runs_one_integer_op_and_no_transpose(entry: dict[str, Any], tmp_path: Path) -> None:
    installed(ONNX_RUNTIME)
    import onnx
    import onnxruntime

    from autotune.bench.peers.onnx_integer_graphs import integer_graphs

    problem, options = problem_of(entry), onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimized.onnx"), 3
    for graph in integer_graphs(problem, Case.of(problem).arrays):
        onnxruntime.InferenceSession(graph.model, options, providers=["CPUExecutionProvider"])
        nodes = onnx.load(options.optimized_model_filepath).graph.node
        assert [node.op_type for node in nodes] == [graph.name.partition(",")[0]]


def accuracies(entry: dict[str, Any], *errors: int) -> Iterator[tuple[bool, Accuracy]]:
    case = Case.of(problem_of(entry))
    for error in errors:
        output = case.expected.copy()
        output.flat[0] += error
        form = Form("made up", output.copy)
        yield case.check(form, is_ours=True).correct, case.check(form)


def test_a_peer_is_exact_within_a_step_and_we_are_held_to_more() -> None:
    assert list(accuracies(LINEAR, 0, 1, 2, 1000)) == [
        (True, Accuracy(True, True)),
        (False, Accuracy(True, True)),
        (False, Accuracy(True, False)),
        (False, Accuracy(False, False)),
    ]


@pytest.mark.parametrize("entry", [ENTRIES[0], ENTRIES[2]])
def test_quantize_and_matmul_are_exact_only_if_equal(entry: dict[str, Any]) -> None:
    assert [peer.exact for _, peer in accuracies(entry, 0, 1)] == [True, False]


def test_the_direct_float32_form_forbids_winograd() -> None:
    entry = CONV | {"kernel": 3, "activation": "relu"}
    assert in_direct_float32(problem_of(entry)) == problem_from_entry(entry | {"winograd": False})
    assert in_direct_float32(problem_of(ENTRIES[0])) is None


@pytest.mark.parametrize(("name", "adds"), [("mobilenet_v2", 10), ("efficientnet_b3", 19)])
def test_a_networks_float32_model_fuses_every_add_and_activation(name: str, adds: int) -> None:
    steps = [
        (step, calls)
        for own in float32_model(read_workload(f"{name}_int8").counts).values()
        for step, calls in own.items()
    ]
    layers = [(step.entry(), calls) for step, calls in steps if step.op == "conv2d"]
    theirs = [(p.entry(), calls) for p, calls in read_workload(name).counts.items() if p.op == "conv2d"]
    assert {step.op for step, _ in steps} <= {"conv2d", "linear", "mean", "multiply"}
    assert sum(calls for entry, calls in layers if entry["residual"]) == adds
    for activation in (None, "relu6", "silu", "sigmoid"):
        ours, expected = (
            sum(n for e, n in each if e.get("activation") == activation) for each in (layers, theirs)
        )
        assert ours == expected
