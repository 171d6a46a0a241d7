"""The ratios, the summary, the tables and bench.json, from made-up timings."""

import errno
from pathlib import Path
from typing import Any

import pytest

from autotune.bench.groups import groups_of
from autotune.bench.summary import summarize
from autotune.bench.tables import print_run
from autotune.core.bench_results import (
    BENCH_FILE,
    Comparison,
    Cost,
    Race,
    Run,
    Step,
    Timing,
    read_bench,
    record_run,
)
from autotune.util.errors import AutotuneError, InputError
from autotune.workload import problem_from_entry

BYTES = "8-bit total, weighted by count"
CONV = {"op": "conv2d", "shape": [1, 7, 7, 8], "out_channels": 8, "kernel": 3}


def timing(microseconds: float, correct: bool = True, exact: bool | None = None) -> Timing:
    return Timing(form="plain", seconds=microseconds * 1e-6, spread=0.0, correct=correct, exact=exact)


def race(label: str, ours: float, numpy: float, torch: Timing | None = None, **fields: Any) -> Race:
    peers = {"NumPy": timing(numpy)} | ({"PyTorch": torch} if torch else {})
    fields.setdefault("groups", ["all problems"])
    return Race(problem={"op": label}, label=label, ours=timing(ours), peers=peers, **fields)


def run(*races: Race, threads: int = 1, cpu: str = "a CPU", **fields: Any) -> Run:
    return Run(threads=threads, cpu=cpu, versions={"NumPy": "2", "PyTorch": "2"}, races=list(races), **fields)


def test_the_summary_gives_the_geometric_mean_and_the_worst() -> None:
    cost = Cost(work="call overhead, bind", seconds=1e-7, against="NumPy", their_seconds=5e-7)
    rows = summarize(run(race("win", 1, 8), race("loss", 4, 2, untuned=timing(5)), costs=[cost]))
    assert [
        (row.work, row.cases, round(row.mean, 6), round(row.worst, 6), row.worst_case) for row in rows
    ] == [
        ("all problems", 2, 2.0, 0.5, "loss"),
        ("a shape that was not tuned", 1, 0.8, 0.8, "loss"),
        ("call overhead, bind", 1, 5.0, 5.0, "100 ns against 500 ns"),
    ]


def test_the_total_weights_each_time_by_its_count() -> None:
    groups = ["total, weighted by count"]
    (row,) = summarize(run(race("a", 1, 8, count=3, groups=groups), race("b", 10, 2, groups=groups)))
    assert (row.mean, row.worst_case) == (pytest.approx(2), "13.0 µs against 26.0 µs")


def test_each_group_has_a_row_against_another_library() -> None:
    def against(label: str, ratio: float | None) -> Race:
        other = Timing(form="tuned", seconds=1, spread=0, correct=True)
        libraries = {"old": Comparison(timing=other, ratio=ratio)} if ratio else {}
        return race(label, 1, 1, groups=[label[:-1], "all problems"], libraries=libraries)

    rows = summarize(
        run(against("pools1", 2), against("pools2", 0.125), against("mish1", 4), against("new1", None))
    )
    assert [(row.work, row.cases, row.mean, row.worst_case) for row in rows if row.against == "old"] == [
        ("pools", 2, pytest.approx(0.5), "pools2"),
        ("mish", 1, pytest.approx(4), "mish1"),
        ("all problems", 3, pytest.approx(1), "pools2"),
    ]


def test_a_row_counts_only_its_own_rivals() -> None:
    groups = ["batch norm alone", "expressions from 64K elements", "functions and expressions"]
    rows = summarize(run(race("a", 1, 2, timing(6), groups=groups, one_thread=timing(1.5))))
    assert {row.against: row.mean for row in rows} == pytest.approx(
        {"NumPy or PyTorch": 2, "PyTorch": 6, "our one thread": 1.5}
    )


def test_an_inexact_peer_is_marked_and_has_a_row(capsys: pytest.CaptureFixture[str]) -> None:
    peers = {"PyTorch QNNPACK": timing(12, exact=True), "ONNX Runtime": timing(3, exact=False)}
    ours, groups = timing(2, exact=True), ["8-bit linear"]
    fc = Race(problem={}, label="fc", groups=groups, ours=ours, peers=peers, float32=timing(4))
    whole = Run(threads=1, cpu="a CPU", versions=dict.fromkeys(["NumPy", *peers], "1"), races=[fc])
    assert {row.against: row.mean for row in summarize(whole)} == pytest.approx(
        {
            "fastest peer": 1.5,
            "fastest inexact peer": 1.5,
            "PyTorch QNNPACK": 6,
            "our direct float32 (1 of 1 untuned)": 2,
        }
    )
    print_run(whole)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "fc 2.00 12.0 ≈ 3.00 1.50 ONNX Runtime (plain) 4.00" in lines


def test_the_8_bit_total_counts_work_that_float32_fuses_against_us() -> None:
    steps = [Step(label="bare", count=2, timing=timing(4)), Step(label="fused", count=1, timing=timing(7))]
    layer = race("layer", 3, 1, count=3, groups=[BYTES], float32_model=steps)
    (row,) = summarize(run(layer, race("add", 1, 1, groups=[BYTES], float32=timing(9))))
    assert (row.mean, row.worst_case) == (pytest.approx(1.5), "10.0 µs against 15.0 µs")


def test_a_wrong_peer_is_marked_and_still_beats_us(capsys: pytest.CaptureFixture[str]) -> None:
    print_run(run(race("[b]loss", 4, 8, timing(2, correct=False), failures={"OpenVINO": "no such op"})))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "[b]loss 4.00 8.00 ✗ 2.00 0.50 PyTorch (plain)" in lines
    assert "OpenVINO failed on [b]loss: no such op" in lines


@pytest.mark.parametrize(
    ("entry", "groups"),
    [
        ({"op": "matmul", "m": 257, "n": 255, "k": 259}, ["large matmul, linear from 128 rows"]),
        ({"op": "linear", "m": 128, "n": 768, "k": 768}, ["large matmul, linear from 128 rows"]),
        ({"op": "linear", "m": 16, "n": 768, "k": 768}, ["linear with 1 to 16 rows"]),
        ({"op": "matmul", "m": 32, "n": 32, "k": 32}, ["matmul up to 32×32×32"]),
        ({"op": "linear", "m": 128, "n": 768, "k": 768, "dtype": "int8"}, ["8-bit linear", BYTES]),
        (CONV | {"dtype": "uint8"}, ["8-bit dense convolutions", BYTES]),
        (CONV | {"dtype": "int8", "groups": 8}, ["8-bit depthwise convolutions", BYTES]),
        ({"op": "silu", "shape": [256, 256], "dtype": "int8"}, ["8-bit silu", BYTES]),
        ({"op": "quantize", "shape": [4]}, ["quantize", BYTES]),
        ({"op": "matmul", "m": 64, "n": 64, "k": 64}, []),
        (CONV, ["dense convolutions", "dense 3×3, stride 1"]),
        (CONV | {"shape": [1, 7, 7, 3], "stride": 2}, ["dense convolutions", "dense 1×1 and stems"]),
        (CONV | {"groups": 8, "stride": 2}, ["depthwise 3×3 and 5×5, strides 1 and 2"]),
        (CONV | {"groups": 2}, ["other grouped convolutions"]),
        (CONV | {"layout": "nchw"}, ["dense convolutions", "convolutions with NCHW in and out"]),
        (
            {"op": "add", "shape": [256, 256]},
            ["other functions from 64K elements", "functions and expressions"],
        ),
        (
            {"op": "exp", "shape": [256, 256]},
            ["exp log tanh sigmoid erf sin gelu silu, 64K elements", "functions and expressions"],
        ),
        (
            {"op": "batchnorm", "shape": [2, 3], "activation": "relu"},
            ["batch norm + ReLU", "all batch norms"],
        ),
    ],
)
def test_problems_fall_into_their_groups(entry: dict[str, Any], groups: list[str]) -> None:
    assert groups_of(problem_from_entry(entry)) == [*groups, "all problems", "total, weighted by count"]


def test_a_run_replaces_only_that_of_its_thread_count(tmp_path: Path) -> None:
    old, other, new = run(race("a", 1, 2), race("b", 1, 2)), run(threads=2), run(race("a", 3, 2))
    for each in (old, other, new):
        record_run(tmp_path, each)
    assert read_bench(tmp_path).runs == {1: new, 2: other}


def test_a_partial_run_keeps_the_other_races_of_its_machine(tmp_path: Path) -> None:
    a, b, new_a = race("a", 1, 2), race("b", 1, 2), race("a", 3, 2)
    record_run(tmp_path, run(a, b))
    record_run(tmp_path, run(new_a), partial=True)
    assert read_bench(tmp_path).runs[1].races == [new_a, b]
    record_run(tmp_path, run(a, cpu="another"), partial=True)
    assert read_bench(tmp_path).runs[1].races == [a]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 99}', "upgrade"), ('{"format": 1, "ru', "damaged"), ('{"x": ' + "[" * 10**5, "damaged")],
    ids=["newer", "cut", "nested"],
)
def test_an_unreadable_file_is_explained(tmp_path: Path, text: str, message: str) -> None:
    (tmp_path / BENCH_FILE).write_text(text)
    with pytest.raises(InputError, match=message):
        read_bench(tmp_path)


def test_a_failed_write_leaves_the_old_results_alone(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def fill_the_disk(path: Path, data: bytes) -> None:
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    record_run(tmp_path, old := run(race("a", 1, 2)))
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(AutotuneError, match="No space left"):
        record_run(tmp_path, run())
    assert read_bench(tmp_path).runs == {1: old}
    assert [path.name for path in tmp_path.iterdir()] == [BENCH_FILE]
