"""What a report says, against values worked out on paper."""

import csv
import io
import json
import re

import pytest

from autotune import InputError
from autotune.core.manifest import TrialRecord
from autotune.report import report
from autotune.report.charts import heat_maps
from autotune.report.folder import read_folder
from autotune.report.model_comparison import compare_steps
from autotune.report.rows import rows_of
from autotune.report.searches import Searches, importance, tile_name
from autotune.report.summary import summaries
from autotune.workload import read_workload
from tests.cases import PROBLEMS
from tests.report.folders import (
    HOSTILE,
    add_bench,
    add_model,
    add_model_race,
    kernel,
    timed_trials,
    write_example,
    write_folder,
    write_large,
    write_search,
)
from tests.tools import target


@pytest.fixture
def example(tmp_path):
    return write_example(tmp_path / "example")


def printed(capfd, *folders, format):
    report(*folders, format=format)
    return capfd.readouterr().out


def trial(variant, description, tile):
    return TrialRecord(
        kernel=0, number=0, variant=variant, description=description, tile=tile, origin="tpe", status="ok"
    )


def page(folder):
    report(folder)
    return (folder / "report.html").read_text()


def test_json_has_the_tables_figures(example, capfd):
    lost, won, noisy, unmeasured = json.loads(printed(capfd, example, format="json"))
    expected = {"share_of_time": 0.3, "rate": 2.0, "share_of_roofline": 0.5, "gain_over_default": 2.0}
    expected |= {"gain_over_NumPy": 3.0, "gain_over_PyTorch": 1.5}
    assert {name: won[name] for name in expected} == pytest.approx(expected)
    assert (won["unit"], lost["unit"], noisy["unit"]) == ("GFLOP/s", "GOP/s", "GB/s")
    assert (lost["problem"], lost["gain_over_PyTorch"], lost["inexact_peers"]) == (HOSTILE, 0.5, "PyTorch")
    assert noisy["gain_over_default"] == 1.0
    assert (noisy["ratio_over_default"], noisy["noise_over_default"]) == pytest.approx((1.05, 0.02**0.5))
    assert unmeasured["seconds"] is unmeasured["gain_over_default"] is None


@pytest.mark.parametrize("label", [HOSTILE, "+a", "-a", "@a", "\t=a", " =a", "\ra"])
def test_text_is_never_a_formula_in_csv(tmp_path, label):
    folder = write_folder(tmp_path / "a", [kernel(label, 1.0, 2.0)])
    report(folder, output=tmp_path / "a.csv")
    (row,) = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_bytes().decode(), newline=""))
    assert (row["problem"], row["gain_over_default"]) == ("'" + label, "2.0")


def test_the_summary_weighs_problems_by_their_count(example):
    (summary,) = summaries(rows_of(read_folder(example)))
    assert (summary.tuning.ours, summary.tuning.theirs) == pytest.approx((10e-3, 13.1e-3))
    assert (summary.peers.ours, summary.peers.theirs) == pytest.approx((8e-3, 7e-3))
    assert (summary.tuning.wins, summary.tuning.draws, summary.peers.losses) == (1, 2, 1)


@pytest.mark.parametrize(("spread", "warns"), [(0.02, False), (0.3, True)])
def test_a_noisy_machine_gets_a_warning(tmp_path, spread, warns):
    assert ("too noisy" in page(write_folder(tmp_path / "a", [kernel("a", 1.0, 1.1, spread)]))) == warns


def test_sizes_go_across_a_heat_map(example):
    folder = read_folder(example)
    (chart,) = heat_maps(folder.manifest, rows_of(folder))
    assert (chart["columns"], chart["rows"]) == (["1", "8"], ["a", HOSTILE])
    ratios = [[cell[rival]["ratio"] for rival in ("default", "peer")] for cell in chart["cells"][0]]
    assert ratios == [[2, 1.5], [1, 0.5]]
    assert [set(cell) for cell in chart["cells"][1]] == [{"index", "default"}, {"index"}]


def test_a_workload_keeps_its_sweeps(tmp_path):
    (tmp_path / "w.toml").write_text('[[kernel]]\nsweep.op = ["exp", "log"]\nsweep.shape = [[2, 3], [4]]\n')
    (sweep,) = read_workload(tmp_path / "w.toml").sweeps
    assert sweep.axes == {"op": ["exp", "log"], "shape": ["2×3", "4"]}
    assert [problem.label() for problem in sweep.problems] == ["exp 2×3", "exp 4", "log 2×3", "log 4"]


def test_the_parameter_that_decides_the_time_matters_most():
    shares = importance(list(timed_trials(0, 24)))
    assert shares["mr"] > 0.99 and shares["kc"] == 0


def test_a_comparison_matches_problems_and_keeps_the_others(tmp_path, capfd):
    a = write_folder(tmp_path / "a", [kernel("only a", 1.0, 1.0), kernel("both", 3.0, 3.0)])
    b = write_folder(tmp_path / "b", [kernel("both", 2.0, 2.0), kernel("both", 1.0, 1.0, threads=2)])
    rows = json.loads(printed(capfd, a, b, format="json"))
    assert [(row["problem"], row["seconds_a"], row["seconds_b"], row["gain_of_b"]) for row in rows] == [
        ("both", 3.0, 2.0, 1.5),
        ("only a", 1.0, None, None),
        ("both", None, 1.0, None),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: text.replace('"seconds": 0.001', '"seconds": 0'), r"is damaged.*kernels\[0\].seconds"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "has format 99"),
    ],
)
def test_a_bad_manifest_is_named_and_the_old_report_kept(example, change, message):
    before = page(example)
    (example / "manifest.json").write_text(change((example / "manifest.json").read_text()))
    with pytest.raises(InputError, match=message):
        report(example)
    assert (example / "report.html").read_text() == before


def test_other_damage_is_left_out_and_named(example):
    (example / "bench.json").write_text("{")
    with (example / "trials.jsonl").open("ab") as file:
        file.write(b'{"kernel": \xff\n{"nested": ' + b"[" * 10**5)
    text = page(example)
    assert "The peers are left out" in text and "2 of its 39 lines" in text


@pytest.mark.parametrize("content", [None, "{", '{"format": 99}', '{"format": 1, "steps": 3}'])
def test_a_damaged_model_record_is_left_out_and_named(example, capfd, content):
    path = add_model_race(add_model(example)) / "model/model.json"
    path.write_text(content) if content else path.unlink()
    text = page(example)
    assert "steps are left out" in text and 'id="steps"' not in text and "8.00 ms" in text
    assert "model.json" in capfd.readouterr().err


def test_a_model_that_was_never_timed_still_lists_its_steps(example):
    text = page(add_model(example, timed=False))
    assert "conv2d 8×8" in text and "could not time them" in text


@pytest.mark.parametrize(
    ("error", "quantized", "warns"), [(2e-4, False, True), (9e-5, False, False), (0.1, True, False)]
)
def test_a_wrong_float32_model_gets_a_warning(example, error, quantized, warns):
    assert ("output was wrong" in page(add_model_race(add_model(example), error, quantized))) == warns


@pytest.mark.parametrize(("spread", "warns"), [(0.1, False), (0.3, True), (0.9, True)])
def test_a_noisy_bench_of_a_model_gets_a_warning(example, spread, warns):
    assert ("small gains of the whole model" in page(add_model_race(example, spread=spread))) == warns


def test_one_noisy_problem_that_dominates_a_sum_gets_a_warning(tmp_path):
    kernels = [kernel("long", 100.0, 100.0, 0.6), kernel("b", 1.0, 1.0), kernel("c", 1.0, 1.0)]
    a, b = (write_folder(tmp_path / name, kernels) for name in "ab")
    report(a, b, output=tmp_path / "both.html")
    assert "too noisy" in page(a) and "too noisy" in (tmp_path / "both.html").read_text()


@pytest.mark.parametrize(
    ("variant", "cpu", "expected"),
    [
        ({"mr": 4}, "A CPU", (1.5, "default")),
        ({"mr": 5}, "A CPU", (None, None)),
        ({"mr": 4}, "B", (None, None)),
    ],
)
def test_an_untimed_default_takes_its_time_from_the_other_library(tmp_path, capfd, variant, cpu, expected):
    untimed = write_folder(tmp_path / "a", [kernel("a", None, None, None, variant=variant)], cpu=cpu)
    tuned = write_folder(tmp_path / "b", [kernel("a", 2.0, 3.0)])
    (row,) = json.loads(printed(capfd, untimed, tuned, format="json"))
    assert (row["gain_of_b"], row["timed_by"]) == expected
    (row,) = json.loads(printed(capfd, tuned, untimed, format="json"))
    assert row["gain_of_b"] == (expected[0] and pytest.approx(2 / 3))


@pytest.mark.parametrize(("variant", "warns"), [({"mr": 6}, True), ({"mr": 5}, False)])
def test_a_comparison_says_if_no_winner_differs(tmp_path, variant, warns):
    a = write_folder(tmp_path / "a", [kernel("a", 1.0, 1.0)])
    b = write_folder(tmp_path / "b", [kernel("a", 2.0, 2.0, variant=variant)])
    report(a, b, output=tmp_path / "both.html")
    assert ("not from tuning" in (tmp_path / "both.html").read_text()) == warns


def test_untimed_libraries_are_compared_by_their_benches(tmp_path, capfd):
    a, b = (write_folder(tmp_path / name, [kernel("a", None, None, None)]) for name in "ab")
    add_bench(a, [kernel("a", 4.0, None)], gain=1)
    add_bench(b, [kernel("a", 2.0, None)], gain=1)
    (row,) = json.loads(printed(capfd, a, b, format="json"))
    assert (row["gain_of_b"], row["timed_by"]) == (2.0, "bench")


def test_steps_are_matched_by_name_op_and_order(tmp_path):
    a, b = (add_model(write_example(tmp_path / name)) for name in "ab")
    for folder, steps in ((a, [("x", 1), ("x", 4), ("y", 8)]), (b, [("z", 5), ("x", 1), ("x", 2)])):
        path = folder / "model/model.json"
        steps = [{"name": name, "label": "", "precision": "", "seconds": {1: time}} for name, time in steps]
        path.write_text(json.dumps(json.loads(path.read_text()) | {"steps": steps}))
    pairs = compare_steps(read_folder(a), read_folder(b))
    found = [(pair.either.step.name, pair.saved, pair.gain and pair.gain.measured) for pair in pairs]
    assert found == [("y", 8, None), ("z", -5, None), ("x", 2, 2), ("x", 0, 1)]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "came first in the confirmation.*1.25× ±1% the default.s speed. Trial 2 had a better score"),
        ({"winner": 2}, "came first in the confirmation.*It also had the best score"),
        (
            {"winner": 1, "seconds": 2e-3},
            "The default stays.*Trial 2 had a better score, 1.43× against 1.00×",
        ),
        ({"spread": 0.6}, "1.25× ±42% the default.s speed, which is within the noise"),
        ({"seconds": 2.5e-3}, "only 0.80× ±1% the default.s speed"),
        ({"spread": None}, "leading when the search stopped.*at 1.25× the default"),
        ({"default_seconds": None}, "The default failed"),
        ({"seconds": None}, "kept from an earlier tuning"),
        ({"winner": 1, "seconds": None}, "No search has timed"),
        ({"winner": 1, "trials": 1}, "Only the default was tried"),
    ],
)
def test_a_search_says_why_its_winner_won(tmp_path, fields, reason):
    folder = read_folder(write_search(tmp_path / "a", **fields))
    assert re.search(reason, Searches(folder, rows_of(folder)).data()["problems"][0]["reason"])


def test_a_layer_may_have_won_by_its_packed_layout(tmp_path):
    kernels = [kernel("a", 1.0, 2.0, None, threads=threads) for threads in (1, 2)]
    folder = write_folder(tmp_path / "a", kernels)
    assert "must share" not in page(folder) and "must share" in page(add_model(folder))


@pytest.mark.parametrize(
    ("description", "stored", "tile"),
    [
        ("6×16 256b u2 kc512 2t", "6×2v", "6×16"),
        ("wide pairs 4×24 256b u4 mc32", "gemm wide_pairs 4×3v", "wide pairs 4×24"),
        ("depthwise 4px 256b kc64", "depthwise 4×1v", "depthwise 4px"),
        ("256b u4 stream", "unroll 4", "u4"),
        ("staged 256b u4", "unroll 4", "staged u4"),
        ("bits=256 unroll=4", "unroll=4", "unroll=4"),
    ],
)
def test_a_tile_is_spelled_as_in_the_winners_name(description, stored, tile):
    assert tile_name(trial({"bits": 256}, description, stored)) == tile


def test_every_ops_tile_is_a_part_of_its_variants_name():
    for problem in PROBLEMS:
        variant = problem.default(target())
        description = problem.describe(variant)
        words = tile_name(trial(variant, description, problem.tile(variant))).split()
        assert words and set(words) <= set(description.split()), description


def test_a_source_outside_the_folder_is_not_quoted(tmp_path):
    (tmp_path / "other.c").write_text("not ours")
    assert "not ours" not in page(write_folder(tmp_path / "a", [kernel("a", 1.0, 1.0, source="../other.c")]))


def test_size_grows_in_proportion_to_the_problems(tmp_path):
    empty, small, large = (len(page(write_large(tmp_path / str(n), n)).encode()) for n in (0, 50, 500))
    assert large < 15e6
    assert 9 < (large - empty) / (small - empty) < 11
