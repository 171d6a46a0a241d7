from collections.abc import Callable
from pathlib import Path

import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from autotune.errors import AutotuneError, InputError
from autotune.search import open_store
from tests.search.fakes import Blocked, FakeRig, listed, search

PROBLEM = listed(default=100, a=90, b=80, c=120)


def test_optuna_itself_reads_a_journal(tmp_path: Path) -> None:
    (study,) = search(tmp_path, [PROBLEM], 5)
    storage = JournalStorage(JournalFileBackend(str(tmp_path / f"{study.name}.log")))
    assert optuna.load_study(study_name=study.name, storage=storage).best_params == {"name": "b"}


def test_retune_starts_a_new_study_and_keeps_the_old(tmp_path: Path) -> None:
    (old,) = search(tmp_path, [PROBLEM], 5)
    content = (tmp_path / f"{old.name}.log").read_bytes()
    rig = FakeRig(luck=lambda variant: 0.5 if variant["name"] == "c" else 1)
    search(tmp_path, [PROBLEM], 5, rig, retune=True)
    assert search(tmp_path, [PROBLEM], 0)[0].winner() == {"name": "c"}
    assert (tmp_path / f"{old.name}.log").read_bytes() == content


def test_timings_of_another_setup_are_not_used(tmp_path: Path) -> None:
    search(tmp_path, [PROBLEM], 5, setup=("gcc 12",))
    assert search(tmp_path, [PROBLEM], 0, setup=("gcc 12",))[0].trials
    assert not search(tmp_path, [PROBLEM], 0, setup=("gcc 13",))[0].trials
    assert not search(tmp_path, [PROBLEM], 0, setup=("gcc 12",), threads=(2,))[0].trials


def test_tuning_goes_on_when_the_space_changes(tmp_path: Path) -> None:
    search(tmp_path, [Blocked(blocks=(64, 128, 256))], 1)
    (study,) = search(tmp_path, [Blocked(blocks=(64, 128))], 1)
    assert study.is_settled()
    assert {trial.variant["kc"] for trial in study.trials.values()} == {64, 128}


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
    journal.write_bytes(b"".join(damage(journal.read_bytes().splitlines(keepends=True))))
    (study,) = search(tmp_path, [PROBLEM], 0)
    assert {trial.variant["name"] for trial in study.trials.values()} == {"default", "a", "b", "c"} - lost
    assert search(tmp_path, [PROBLEM], 9)[0].winner() == {"name": "b"}
    assert caplog.text.count("was damaged") == 1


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


@pytest.mark.parametrize("url", ["user:secret@nowhere", "nodialect://user:secret@/db?password=secret"])
def test_a_bad_url_is_named_without_its_password(tmp_path: Path, url: str) -> None:
    with pytest.raises(InputError, match="--storage") as caught, open_store(tmp_path, url):
        pass
    assert "secret" not in str(caught.value)


def test_a_database_that_cannot_be_opened_is_one_message(tmp_path: Path) -> None:
    url = f"sqlite:///{tmp_path}/missing/studies.db"
    with pytest.raises(AutotuneError, match="unable to open"), open_store(tmp_path, url):
        pass
