from pathlib import Path

import pytest

from autotune.cli.progress import progress
from autotune.cli.results import print_results
from autotune.core.machine import ISAS, host
from autotune.core.manifest import MANIFEST_FILE, encode_record
from autotune.search import manifest_of
from autotune.util import units
from tests.report.folders import add_model, write_example
from tests.search.fakes import Blocked, listed, search


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(23.4e-9, "23.4 ns"), (999.7e-6, "1.00 ms"), (0.2, "200 ms"), (3, "3.00 s"), (None, "–")],
)
def test_a_time_has_three_digits(seconds: float | None, text: str) -> None:
    assert units.call_time(seconds) == text


def test_the_table_has_a_plain_line_for_each_kernel(
    tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    studies = search(tmp_path / "store", [listed(default=100, fast=40), Blocked(9000)], 5)
    manifest = manifest_of("kernels", studies, host(), ISAS["avx2"], "cc")
    (tmp_path / MANIFEST_FILE).write_bytes(encode_record(manifest))
    print_results(tmp_path)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "blocked 100 fast 40.0 µs 50.0 GFLOP/s 50% 2.50× 2" in lines
    assert "blocked 9000 6 2 64 48 1 False – – – – 0" in lines


def test_the_closing_lines_give_a_models_time(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    print_results(add_model(write_example(tmp_path)))
    assert "The whole model takes 10.0 ms on 1 thread, 6.00 ms on 2 threads." in capsys.readouterr().out


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_the_time_left_on_standard_error(
    tmp_path: Path, capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch, is_terminal: bool
) -> None:
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("rich.console.Console.is_terminal", is_terminal)
    (study,) = search(tmp_path, [listed(default=100, fast=40)], 5)
    with progress() as watcher:
        watcher.started(1, 180)
        watcher.advanced(study, 75)
        watcher.settled(study, 75)
    out, err = capsys.readouterr()
    assert "1:15 left" in err
    assert "2 trials, 40.0 µs, 2.50× the default" in err
    assert (out, "\x1b" in err) == ("", is_terminal)
