import ast
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from autotune.search import open_store
from autotune.search.records import key
from autotune.util.errors import AutotuneError, InputError
from tests.search.fakes import Blocked, FakeRunner, listed, search

PROBLEM = listed(default=100, a=90, b=80, c=120)


def test_optuna_itself_reads_a_journal(tmp_path: Path) -> None:
    (study,) = search(tmp_path, [PROBLEM], 5)
    storage = JournalStorage(JournalFileBackend(str(tmp_path / f"{study.name}.log")))
    assert optuna.load_study(study_name=study.name, storage=storage).best_params == {"name": "b"}


def test_retune_starts_a_new_study_and_keeps_the_old(tmp_path: Path) -> None:
    (old,) = search(tmp_path, [PROBLEM], 5)
    content = (tmp_path / f"{old.name}.log").read_bytes()
    runner = FakeRunner(luck=lambda variant: 0.5 if variant["name"] == "c" else 1)
    search(tmp_path, [PROBLEM], 5, runner, retune=True)
    assert search(tmp_path, [PROBLEM], 0)[0].winner() == {"name": "c"}
    assert (tmp_path / f"{old.name}.log").read_bytes() == content


def _in_trial(name: bytes, damage: Callable[[bytes], bytes]) -> Callable[[list[bytes]], list[bytes]]:
    marks = (b'"origin"', b'"params"', b'"variant":{"name":"%s"}' % name)
    return lambda lines: [damage(line) if all(mark in line for mark in marks) else line for line in lines]


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        pytest.param(lambda lines: [*lines[:-1], lines[-1][:50]], set(), id="torn end"),
        pytest.param(lambda lines: [lines[0][:20], *lines[1:]], set(), id="torn header"),
        pytest.param(lambda lines: [*lines, b"\0" * 4096], set(), id="zeros after a power cut"),
        pytest.param(_in_trial(b"a", lambda line: line[:99]), {"a"}, id="torn, then appended to"),
        pytest.param(_in_trial(b"a", lambda line: b"\xff" + line), set(), id="stray byte between"),
        pytest.param(
            _in_trial(b"a", lambda line: line.replace(b"or", b"\xff")), {"a"}, id="stray byte within"
        ),
        pytest.param(
            _in_trial(b"a", lambda line: line.replace(b'"ratio":0.', b'"ratio":0.0')),
            {"a"},
            id="a wrong number",
        ),
        pytest.param(
            _in_trial(b"a", lambda line: line.replace(b'"variant"', b'"varient"')), {"a"}, id="a wrong key"
        ),
        pytest.param(
            lambda lines: [*lines, b'{"op_code":99,"worker_id":""}\n[1]\n'], set(), id="foreign records"
        ),
        pytest.param(lambda lines: [*lines, b'{"op_code":' + b"[" * 10**5], set(), id="deep nesting"),
        pytest.param(lambda lines: lines[1:], set(), id="no header"),
        pytest.param(_in_trial(b"b", lambda line: line[:99]), set(), id="the leader's trial"),
        pytest.param(_in_trial(b"default", lambda line: line[:99]), {"default"}, id="the default's trial"),
    ],
)
def test_damage_costs_only_the_damaged_record(
    tmp_path: Path,
    caplog: pytest.LogCaptureFixture,
    damage: Callable[[list[bytes]], list[bytes]],
    lost: set[str],
) -> None:
    search(tmp_path, [PROBLEM], 5)
    (journal,) = tmp_path.glob("*.log")
    damaged = b"".join(damage(journal.read_bytes().splitlines(keepends=True)))
    journal.write_bytes(damaged)
    (study,) = search(tmp_path, [PROBLEM], 0)
    assert {trial.variant["name"] for trial in study.trials.values()} == {"default", "a", "b", "c"} - lost
    assert caplog.text.count("was damaged") == (not damaged.startswith(b'{"op_code":2'))  # a lost header
    for budget in (9, 0):  # What is appended after the damage is read back too.
        (study,) = search(tmp_path, [PROBLEM], budget)
        assert (study.winner(), len(study.trials)) == ({"name": "b"}, 4)
        assert study.best().default_seconds == pytest.approx(100e-6)
    assert journal.read_bytes().startswith(damaged)


def test_any_one_record_can_be_lost(tmp_path: Path) -> None:
    search(tmp_path, [PROBLEM], 5)
    (journal,) = tmp_path.glob("*.log")
    lines = journal.read_bytes().splitlines(keepends=True)
    for lost in range(len(lines)):
        journal.write_bytes(b"".join(lines[:lost] + lines[lost + 1 :]))
        assert search(tmp_path, [PROBLEM], 0)[0].winner() == {"name": "b"}
        assert len(search(tmp_path, [PROBLEM], 9)[0].trials) == 4


@pytest.mark.parametrize("pattern", ["*.log", "format", "lock"])
def test_a_folder_in_a_files_place_is_set_aside(tmp_path, caplog, pattern):
    search(tmp_path, [PROBLEM], 5)
    path = next(tmp_path.glob(pattern), tmp_path / pattern)
    path.unlink(missing_ok=True)
    (path / "photos").mkdir(parents=True)
    assert search(tmp_path, [PROBLEM], 5)[0].winner() == {"name": "b"}
    assert (tmp_path / f"{path.name}.aside" / "photos").is_dir()
    assert caplog.text.count("should be a file") == 1


def test_a_damaged_format_file_costs_nothing(tmp_path, caplog):
    search(tmp_path, [PROBLEM], 5)
    (tmp_path / "format").write_bytes(b"1\xff")
    assert search(tmp_path, [PROBLEM], 0)[0].winner() == {"name": "b"}
    assert "format was damaged" in caplog.text


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(path.read_bytes()[:2000]),
        lambda path: path.write_bytes(path.read_bytes() + b'{"op_code":4,'),
    ],
)
def test_damage_during_a_run_loses_nothing(tmp_path, caplog, damage):
    class Vandal(FakeRunner):
        def verify(self, *arguments):
            if len(self.verified) == 12:
                damage(*tmp_path.glob("*.log"))
            return super().verify(*arguments)

    (study,) = search(tmp_path, [Blocked()], 1, Vandal())
    assert caplog.text.count("was damaged") == 1
    (stored,) = search(tmp_path, [Blocked()], 0)
    assert (stored.trials, stored.state) == (study.trials, study.state)


def test_reading_a_store_leaves_it_as_it_is(tmp_path):
    search(tmp_path, [PROBLEM], 5)
    (journal,) = tmp_path.glob("*.log")
    content = journal.read_bytes()
    search(tmp_path, [PROBLEM], 5)
    assert journal.read_bytes() == content


def _python(code, *arguments):
    imports = "import pathlib, sys; from tests.search.fakes import *; folder = pathlib.Path(sys.argv[1])"
    command = [sys.executable, "-c", f"{imports}\n{code}", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes)


def test_a_write_that_is_cut_short_is_one_message_and_no_damage(tmp_path, caplog):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    _, said = _python(f"{limit}; search(folder, [Blocked()], 5)", tmp_path).communicate()
    assert said.endswith(f"StoreError: cannot use the store in {tmp_path}: File too large\n")
    assert len(search(tmp_path, [Blocked()], 0)[0].trials) > 4
    assert not caplog.text


def test_two_processes_share_a_store(tmp_path, caplog):
    code = """
print(flush=True); input()
runner = FakeRunner(noise=0.02)
search(folder, [Blocked()], 0.8, runner, seed=int(sys.argv[2]))
print([dict(variant) for _, _, variant in runner.verified])"""
    runs = [_python(code, tmp_path, seed) for seed in range(2)]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        print(file=run.stdin, flush=True)
    outputs, errors = zip(*(run.communicate() for run in runs), strict=True)
    assert errors == ("", "")
    tried = {key(variant) for output in outputs for variant in ast.literal_eval(output)}
    assert search(tmp_path, [Blocked()], 0)[0].trials.keys() == tried
    assert not caplog.text


def test_locks_left_by_a_killed_process_hold_nothing_up(tmp_path: Path) -> None:
    (before,) = search(tmp_path, [Blocked()], 0.5)
    (tmp_path / "lock").write_text("12345")
    (tmp_path / f"{before.name}.log.lock").symlink_to("nowhere")
    assert len(search(tmp_path, [Blocked()], 1.5)[0].trials) > len(before.trials)


def test_a_newer_store_is_refused(tmp_path: Path) -> None:
    (tmp_path / "format").write_text("99\n")
    with pytest.raises(InputError, match="has format 99"), open_store(tmp_path):
        pass


def test_a_database_serves_as_the_store(tmp_path: Path) -> None:
    url = f"sqlite:///{tmp_path}/studies.db"
    search(tmp_path / "unused", [PROBLEM], 5, url=url)
    assert search(tmp_path / "unused", [PROBLEM], 0, url=url)[0].winner() == {"name": "b"}
    assert not (tmp_path / "unused").exists()


def test_a_database_that_cannot_be_opened_is_one_message(tmp_path: Path) -> None:
    url = f"sqlite:///{tmp_path}/missing/studies.db"
    with pytest.raises(AutotuneError, match="unable to open"), open_store(tmp_path, url):
        pass
