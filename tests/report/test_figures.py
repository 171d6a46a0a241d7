"""What a report says, against values worked out on paper."""

import csv
import io
import json

import pytest

from autotune import InputError
from autotune.report import report
from autotune.report.charts import heat_maps
from autotune.report.folder import read_folder
from autotune.report.rows import rows_of
from autotune.report.searches import importance
from autotune.report.summary import summaries
from autotune.workload import read_workload
from tests.report.folders import (
    HOSTILE,
    add_model,
    add_model_race,
    kernel,
    timed_trials,
    write_example,
    write_folder,
    write_large,
)


@pytest.fixture
def example(tmp_path):
    return write_example(tmp_path / "example")


def printed(capfd, *folders, format):
    report(*folders, format=format)
    return capfd.readouterr().out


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
    assert (chart["default"], chart["peer"]) == ([[2, 1], [1, None]], [[1.5, 0.5], [None, None]])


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


@pytest.mark.parametrize(("spread", "warns"), [(0.3, False), (0.9, True)])
def test_noise_that_hides_a_models_gain_gets_a_warning(example, spread, warns):
    assert ("too noisy to tell the model" in page(add_model_race(example, spread=spread))) == warns


def test_a_comparison_gives_the_time_of_a_whole_model(example, tmp_path):
    report(add_model(example), write_example(tmp_path / "b"), output=tmp_path / "both.html")
    assert "10.0 ms on 1 thread, 6.00 ms on 2 threads" in (tmp_path / "both.html").read_text()


def test_a_source_outside_the_folder_is_not_quoted(tmp_path):
    (tmp_path / "other.c").write_text("not ours")
    assert "not ours" not in page(write_folder(tmp_path / "a", [kernel("a", 1.0, 1.0, source="../other.c")]))


def test_size_grows_in_proportion_to_the_problems(tmp_path):
    empty, small, large = (len(page(write_large(tmp_path / str(n), n)).encode()) for n in (0, 50, 500))
    assert large < 15e6
    assert 9 < (large - empty) / (small - empty) < 11
