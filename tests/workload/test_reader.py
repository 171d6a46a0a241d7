import json
from pathlib import Path

import pytest

from autotune.ops import FUNCTIONS
from autotune.util.errors import InputError
from autotune.workload import Workload, preset_names, problem_from_entry, read_workload

LINEAR = '[[kernel]]\nop = "linear"\nm = 8\nn = 768\nk = 64\nactivation = "relu"\n'
CONV = '[[kernel]]\nop = "conv2d"\nshape = [1, 8, 8, 64]\nout_channels = 6\nkernel = 3\n'
POOL = '[[kernel]]\nop = "max_pool2d"\n'
CLIP = '[[kernel]]\nop = "clip"\nshape = [2, 3]\n'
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


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (GATE, GATE.replace("a * b", "(a*b)")),
        (GATE, GATE.replace("[4]", "[9]") + "shapes = {a = [4], b = [4]}"),
        (CLIP + "other_shape = [3]\n", CLIP + "shapes = {low = [3], high = [3]}"),
        (CLIP + "shapes.low = [3]\n", CLIP + "other_shape = [3]\nshapes.high = []"),
        (CLIP + 'dtypes.low = " Int8"\n', CLIP + 'other_dtype = "int8"\ndtypes.high = "float32"'),
        (CLIP, CLIP + 'other_dtype = "int8"\ndtypes = {low = "float32", high = "float32"}'),
    ],
)
def test_spellings_of_one_problem_merge(tmp_path: Path, one: str, other: str) -> None:
    assert read(tmp_path, one + other).counts == dict.fromkeys(read(tmp_path, one).counts, 2)


def test_an_infinite_bound_survives_json(tmp_path: Path) -> None:
    (problem,) = read(tmp_path, LINEAR.replace('"relu"', '["clip", -inf, inf]')).counts
    assert problem_from_entry(json.loads(json.dumps(problem.entry(), allow_nan=False))) == problem


def test_the_limits_are_above_anything_real(tmp_path: Path) -> None:
    square = '[[kernel]]\nop = "matmul"\nm = 32768\nn = 32768\nk = 32768\n'
    whole_image = POOL + "shape = [8, 1024, 1024, 64]\nkernel = 1024\n"
    many_taps = CONV.replace("[1, 8, 8, 64]", "[256, 56, 56, 1024]").replace("= 3", "= 31\npadding = 15")
    assert len(read(tmp_path, square + whole_image + many_taps).counts) == 3


def test_a_file_beyond_the_limit_is_not_read_to_its_end(tmp_path: Path) -> None:
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(InputError, match="larger than the limit of 16 MiB"):
        read_workload(tmp_path / "huge.toml")


def test_a_problem_that_the_machine_cannot_measure_is_named(tmp_path, monkeypatch):
    workload = read(tmp_path, LINEAR + '[[kernel]]\nop = "relu"\nshape = [1024, 1024, 1024]')
    machine = {"SC_PHYS_PAGES": 40 << 18, "SC_PAGE_SIZE": 4096}
    monkeypatch.setattr("os.sysconf", machine.get)
    workload.require_memory()
    machine["SC_PHYS_PAGES"] = 16 << 18
    with pytest.raises(InputError, match=r"relu 1024×1024×1024 needs at least 40 GiB, but .* has 16 GiB"):
        workload.require_memory()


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
        (LINEAR.replace("linear", "linear\u200b"), r', kernel 1: unknown op "linear\\u200b"'),
        (CONV + 'layout = "a\\nb"', r'.*layout = "a\\nb", but'),
        (LINEAR.replace('"relu"', '["leaky_relu", nan]'), ".*has the parameter nan"),
        (LINEAR.replace("768", "1e300"), r".*n = 1e\+300 is beyond 64 bits"),
        (LINEAR.replace("768", "9" * 5000), ": a whole number is beyond the 64 bits"),
        (LINEAR.replace("768", "0x" + "f" * 5000), ": a whole number is beyond the 64 bits"),
        (LINEAR.replace("768", "[" * 40 + "]" * 40), ": .*nested more than 32 deep"),
        (LINEAR.replace("768", "{a=" * 5000), ": .*nested more than 32 deep"),
        (LINEAR + "a . 'b'." * 10**5 + "c = 1", ": .*nested more than 32 deep"),
        (f'name = "{"x" * 300}"\n' + LINEAR, ": the name has 300 characters, but the limit is 100"),
        (CONV.replace("[1, ", "[" + "1, " * 9999), r".{,600} … .{,200}must have 4 dimensions$"),
        (CLIP.replace("[2, ", "[" + "1, " * 64), ".*65 dimensions, but the limit is 64"),
        (CLIP + "shapes.hi = [3]", ".*shapes has 'hi', which is none of the inputs"),
        (CLIP + "shapes.high = [2]", r".*shapes.high = \[2\] does not broadcast"),
        (CLIP + 'dtypes.high = "int32"', '.*dtypes.high = "int32", but it must be'),
        (LINEAR + 'dtypes.x = "int8"', '.*unknown field "dtypes"'),
        (CONV + "padding = 100_000\nstride = 100_000", ".*padded images hold 2,560,204,804,096 values"),
        (
            CONV.replace("conv2d", "conv_transpose2d") + "padding = 350_000\nstride = 100_000",
            ".*padded images hold 2,940,025,200,054 values",
        ),
        (POOL + "shape = [1, 1, 1, 1]\nkernel = 9999\npadding = 9998", ".*kernel has 99,980,001 taps"),
        (POOL + "shape = [1, 9999, 9999, 1]\nkernel = 999\nstride = 1", ".*its windows cover"),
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
    for impossible in ("x" * 5000, "x" * 5000 + ".toml", "a\0.toml", tmp_path):
        with pytest.raises(InputError, match=r"no such file|cannot be read|NUL character"):
            read_workload(impossible)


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
