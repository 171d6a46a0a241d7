"""Neither a new library nor `make clean` loses anything of the user's."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

from autotune import InputError
from autotune.library import folder
from autotune.library.folder import replace_folder, reserved
from autotune.library.inventory import MARKER
from tests.tools import require, run

ROOT = Path(__file__).parents[2]
OLD = {"lib/libk.a": "old", "src/a.c": "old", "src/gone/b.c": "old", "report.html": "old"}
NEW = {"lib/libk.a": "new", "src/a.c": "new", "model/data": "new", "report.html": "new"}
THEIRS = {"notes.txt": "mine", "src/gone/mine.c": "mine", ".git/refs/head": "mine"}
BY_PRODUCTS = {"bench.json": "stale", "__pycache__/a.pyc": "stale", "report.html": "written again"}


def files_of(path):
    return {
        x.relative_to(path).as_posix(): x.read_text()
        for x in path.rglob("*")
        if x.is_file() and x.name != MARKER
    }


@pytest.fixture
def path(tmp_path):
    replace_folder(tmp_path / "out" / "k", OLD)
    return tmp_path / "out" / "k"


@pytest.mark.parametrize("is_plain_file_system", [False, True])
def test_a_users_files_outlast_the_library(path, tmp_path, monkeypatch, is_plain_file_system):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "no hard links here")

    if is_plain_file_system:
        monkeypatch.setattr(folder, "_exchange", lambda *_: False)
        monkeypatch.setattr(os, "link", refuse)
    folder.write_files(path, THEIRS | BY_PRODUCTS)
    folder.write_files(tmp_path, {"elsewhere/data": "mine"})
    (path / "link").symlink_to(tmp_path / "elsewhere")
    (path / "empty").mkdir()
    for _ in range(2):
        replace_folder(path, NEW)
        assert files_of(path) == NEW | THEIRS
    assert (path / "link").is_symlink() and (path / "link/data").read_text() == "mine"
    assert (path / "empty").is_dir()
    assert list(path.parent.iterdir()) == [path]


def test_an_edit_or_a_file_in_the_way_is_kept_under_another_name(path, caplog):
    folder.write_files(path, {"src/a.c": "first edit", "model": "mine"})
    replace_folder(path, NEW)
    folder.write_files(path, {"src/a.c": "second edit"})
    replace_folder(path, NEW)
    kept = {"src/a.c.yours": "first edit", "src/a.c.yours2": "second edit", "model.yours": "mine"}
    assert files_of(path) == NEW | kept
    assert "your version is now a.c.yours2" in caplog.text


def test_a_link_to_a_library_stays_a_link(path, tmp_path):
    (tmp_path / "link").symlink_to(path)
    with reserved(tmp_path / "link"):
        replace_folder(tmp_path / "link", NEW)
    assert (tmp_path / "link").is_symlink() and files_of(path) == NEW


@pytest.mark.parametrize("target", ["theirs", "theirs/notes.txt", "link"])
def test_a_link_to_anything_else_is_refused(tmp_path, target):
    folder.write_files(tmp_path / "theirs", THEIRS)
    (tmp_path / "link").symlink_to(target)
    with pytest.raises(InputError, match="no tuned library"), reserved(tmp_path / "link"):
        pass
    assert files_of(tmp_path / "theirs") == THEIRS


def test_a_folder_that_appears_during_the_run_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="no tuned library"):
        replace_folder(tmp_path / "k", NEW, lambda _: folder.write_files(tmp_path / "k", THEIRS))
    assert files_of(tmp_path / "k") == THEIRS


@pytest.mark.parametrize(("step", "expected"), [("/new", OLD), ("-old", NEW)])
def test_a_swap_in_two_steps_that_was_killed_is_finished_or_undone(path, step, expected):
    folder.write_files(path, THEIRS)
    code = f"""
import os, pathlib, sys
from autotune.library import folder
folder._exchange = lambda *_: False
sys.addaudithook(lambda event, x: event == "os.rename" and str(x[0]).endswith({step!r}) and os._exit(0))
folder.replace_folder(pathlib.Path({str(path)!r}), {NEW!r})
"""
    run(sys.executable, "-c", code)
    assert (path.parent / ".k.autotune-old").exists()
    with reserved(path):
        assert files_of(path) == expected | THEIRS
    assert list(path.parent.iterdir()) == [path]


def test_make_clean_removes_only_what_tuning_wrote(path, tmp_path):
    require("make")
    out = path.parent
    shutil.copytree(path, out / "backup")
    replace_folder(out / "whole", {"lib/libwhole.a": ""})
    replace_folder(tmp_path / "far" / "linked", {"lib/liblinked.a": "far"})
    (out / "linked").symlink_to(tmp_path / "far" / "linked")
    folder.write_files(path, THEIRS | BY_PRODUCTS | {"src/a.c": "edited"})
    others = (
        "out/.studies/a.log",
        "out/alike/manifest.json",
        "out/alike/lib/libalike.a",
        "build/a",
        "dist/a",
    )
    folder.write_files(tmp_path, dict.fromkeys((*others, "tests/a"), "mine"))
    shutil.copytree(ROOT / "autotune" / "library", tmp_path / "autotune" / "library")

    run("make", "-f", ROOT / "Makefile", "clean", "OUT=out", f"PYTHON={sys.executable}", cwd=tmp_path)
    assert not (out / "whole").exists()
    assert files_of(path) == THEIRS | {"src/a.c": "edited"}
    assert files_of(out / "backup") == OLD
    assert all((tmp_path / name).exists() for name in (*others, "out/linked/lib/liblinked.a"))
    replace_folder(path, NEW)
    assert files_of(path) == NEW | THEIRS | {"src/a.c.yours": "edited"}
