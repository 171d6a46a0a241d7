from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.errors import InputError
from autotune.ops import FUNCTIONS
from autotune.workload import Workload, preset_names, problem_from_entry, read_workload

LINEAR = '[[kernel]]\nop = "linear"\nm = 8\nn = 768\nk = 64\nactivation = "relu"\n'
CONV = '[[kernel]]\nop = "conv2d"\nshape = [1, 8, 8, 64]\nout_channels = 6\nkernel = 3\n'
GATE = '[[kernel]]\nop = "elementwise"\nname = "gate"\nexpr = "a * b"\nshape = [4]\n'


def read(folder: Path, content: str | bytes, name: str = "layers.toml") -> Workload:
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_workload(folder / name)


def test_sweeps_multiply_in_the_files_order(tmp_path: Path) -> None:
    workload = read(tmp_path, '[[kernel]]\nsweep.op = ["matmul", "linear"]\nsweep.m = [1, 8]\nn = 4\nk = 4')
    assert [(problem.op, problem.entry()["m"]) for problem in workload.counts] == [
        ("matmul", 1),
        ("matmul", 8),
        ("linear", 1),
        ("linear", 8),
    ]


def test_entries_of_one_problem_merge_and_their_counts_add(tmp_path: Path) -> None:
    spelt_out = CONV.replace("kernel = 3", "kernel = [3, 3]") + 'stride = 1\ndtype = "float32"\ncount = 4'
    assert list(read(tmp_path, CONV + spelt_out).counts.values()) == [5]


def test_one_expression_may_have_several_shapes_and_spellings(tmp_path: Path) -> None:
    assert len(read(tmp_path, GATE + GATE.replace("a * b", "(a*b)").replace("[4]", "[8]")).counts) == 2


def test_the_name_is_the_files_own_or_its_stem(tmp_path: Path) -> None:
    assert read(tmp_path, 'name = "mine"\n' + LINEAR).name == "mine"
    assert read(tmp_path, LINEAR, "modèle 2.toml").name == "modele_2"


def test_a_file_as_people_type_it_equals_a_clean_one(tmp_path: Path) -> None:
    typed = LINEAR.replace('"linear"', '" Linear"').replace("relu", "ReLU ").replace("768", "768.0")
    assert read(tmp_path, "\ufeff" + typed.replace("\n", "\r\n")) == read(tmp_path, LINEAR)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[[kernel]\n", r": not valid TOML: .*line 1"),
        (LINEAR.replace("\n", "\r"), ": not valid TOML: .*lone carriage return"),
        (f"```toml\n{LINEAR}```\n", ": not valid TOML: .*remove the Markdown fence"),
        (LINEAR.replace("m = ", "m =\u00a0"), r": not valid TOML: .*line 3.*U\+00A0 NO-BREAK SPACE"),
        (LINEAR.replace('"relu"', "\u201crelu\u201d"), ": not valid TOML: .*LEFT DOUBLE QUOTATION MARK"),
        (LINEAR.replace("768", '"768"'), ', .*n = "768" is not a whole number; remove the quotes'),
        (LINEAR.replace("linear", "\uff4c\uff49\uff4e\uff45\uff41\uff52"), ', .*did you mean "linear"'),
        (LINEAR.encode("utf-16"), ": byte 0 is not UTF-8"),
        ("", r": expected one or more kernels"),
        ('[kernel]\nop = "relu"', r": expected .* under a line \[\[kernel\]\]"),
        ("[[kernels]]", ': unknown key "kernels"; did you mean "kernel"'),
        ('name = "../x"\n' + LINEAR, ': the name "../x" is not an identifier'),
        (LINEAR + "[[kernel]]\nm = 1", ', kernel 2: missing field "op"'),
        ('[[kernel]]\nop = "matmull"', ', kernel 1: unknown op "matmull"; did you mean "matmul"'),
        ('[[kernel]]\nop = "matmul"\nm = 1', r', kernel 1 \(matmul\): missing fields "n", "k"'),
        (CONV + "strides = 2", r', kernel 1 \(conv2d\): unknown field "strides"; did you mean "stride"'),
        (CONV + "groups = 3", r", kernel 1 \(conv2d\): groups = 3"),
        (LINEAR.replace("768", "76.8"), ".*n = 76.8 is not a whole number"),
        (LINEAR.replace("768", "-1"), r", kernel 1 \(linear\): .*-1"),
        (LINEAR.replace("768", "1_000_000_000"), ".*limit of 16 GiB"),
        (LINEAR + 'dtype = "float64"', ".*float64"),
        (GATE + GATE.replace("*", "+"), r', kernel 2 .*kernel 1 already .*"gate" .*another expression'),
        (GATE + GATE + 'inputs = ["b", "a"]', ", kernel 2 .*kernel 1 already .*other inputs"),
        (LINEAR + "count = 0", ".*count = 0 is not between"),
        (LINEAR + "sweep.m = [1]", ".*both m and sweep.m"),
        (LINEAR + "sweep.residual = []", ".*is not a list of one or more"),
        (LINEAR + "sweep = [1]", ".*names no field"),
        ("[[kernel]]\n" + "".join(f"sweep.{x} = {[*range(999)]}\n" for x in "mnk"), ".*limit of 10,000"),
    ],
    ids=lambda value: value[-30:],
)
def test_an_error_names_the_file_the_entry_and_the_cause(tmp_path: Path, content: str, message: str) -> None:
    with pytest.raises(InputError, match=r"layers\.toml" + message):
        read(tmp_path, content)


def test_a_missing_workload_is_named(tmp_path: Path) -> None:
    with pytest.raises(InputError, match=r"absent\.toml: cannot be read: No such file"):
        read_workload(tmp_path / "absent.toml")
    with pytest.raises(InputError, match='unknown preset "defualt"; did you mean "default"'):
        read_workload("defualt")


@pytest.mark.parametrize("preset", preset_names())
def test_every_problem_of_a_preset_can_be_written_as_an_entry(preset: str) -> None:
    problems = list(read_workload(preset).counts)
    assert [problem_from_entry(problem.entry()) for problem in problems] == problems


@pytest.mark.parametrize(
    ("preset", "layers"), [("resnet18", 20), ("resnet50", 53), ("mobilenet_v2", 52), ("efficientnet_b3", 130)]
)
def test_a_networks_preset_has_all_its_convolutions(preset: str, layers: int) -> None:
    counts = read_workload(preset).counts
    assert sum(count for problem, count in counts.items() if problem.op == "conv2d") == layers


def test_the_default_preset_has_all_of_resnet50s_convolutions() -> None:
    workload = read_workload("default")
    assert workload.name == "kernels"
    assert read_workload("resnet50").counts.items() <= workload.counts.items()


def test_the_pointwise_preset_has_every_function() -> None:
    assert {problem.op for problem in read_workload("pointwise").counts} >= set(FUNCTIONS)


SCALARS = st.integers(-2, 9) | st.integers() | st.floats() | st.booleans() | st.sampled_from(["clip", "nchw"])
ENTRIES = [
    {"op": "matmul", "m": 2, "n": 2, "k": 2},
    {"op": "linear", "m": 2, "n": 2, "k": 2, "activation": "relu"},
    {"op": "conv2d", "shape": [1, 8, 8, 4], "out_channels": 4, "kernel": 3, "activation": "relu"},
    {"op": "add", "shape": [2, 3], "other_shape": [3]},
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(ENTRIES), st.data(), SCALARS | st.lists(SCALARS, max_size=5))
def test_any_value_gives_a_problem_or_a_message(
    entry: dict[str, Any], data: st.DataObject, value: Any
) -> None:
    field = data.draw(st.sampled_from(list(problem_from_entry(entry).entry())))
    try:
        problem = problem_from_entry(entry | {field: value})
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert problem_from_entry(problem.entry()) == problem
