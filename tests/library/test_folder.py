"""A library's folder: what it needs in order to load, and how it is replaced."""

import errno
import shutil
import sysconfig
from pathlib import Path

import _cffi_backend
import numpy as np
import pytest

import autotune
from autotune.library import Winner, folder
from autotune.ops import Matmul
from tests.tools import bind, run_python, target, write

PROBLEM = Matmul(8, 8, 8)
USE = """
    a = np.ones((2, 2), np.float32)
    print(k.matmul(a, a).sum(), k.add(a, a, out=a.copy()).sum(), k.Linear(a).bind(a)().sum())
"""


def test_a_copy_imports_with_numpy_and_cffi_alone(library, tmp_path):
    copy = shutil.copytree(library, tmp_path / "a folder" / "renamed")
    for path in (Path(np.__file__).parent, Path(_cffi_backend.__file__)):
        (copy.parent / path.name).symlink_to(path)
    hide = (
        "sys.path[:] = [path for path in sys.path if 'python3' in path and '-packages' not in path] + ['.']"
    )
    code = USE + "    print('autotune' in sys.modules)"
    assert run_python(copy, code, first=hide, env={"PATH": ""}) == "8.0 8.0 8.0\nFalse"


def test_without_python_headers_the_library_loads_in_abi_mode(library, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
        path = write(tmp_path / "kernels")
    assert not list(path.glob("lib/*.abi3.so"))
    assert run_python(path, USE) == "8.0 8.0 8.0"
    with pytest.raises(ValueError, match="b has shape"):
        autotune.load(path).add(np.ones(2, np.float32), np.ones(3, np.float32))


def test_an_old_module_keeps_working_when_its_folder_is_replaced(library, tmp_path):
    path = shutil.copytree(library, tmp_path / "kernels")
    old = autotune.load(path)
    write(path, [Winner(PROBLEM, 1, PROBLEM.default(target()))], [1])
    for module, source in ((autotune.load(path), "tuned"), (old, "default")):
        call, expected = bind(module, PROBLEM)
        assert (call.source, call().tolist()) == (source, expected.tolist())
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["tuned", "math"])
def test_names_that_the_sources_use_themselves_serve_too(library, tmp_path, name):
    call, expected = bind(autotune.load(write(tmp_path / name)), PROBLEM)
    assert call().tolist() == expected.tolist()


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_failed_write_leaves_the_old_folder_whole(tmp_path, monkeypatch, can_exchange):
    def fill_the_disk(where, files):
        where.mkdir()
        (where / "file").write_text("ha")
        raise OSError(errno.ENOSPC, "No space left on device")

    if not can_exchange:
        monkeypatch.setattr(folder, "_exchange", lambda *_: False)
    path = tmp_path / "kernels"
    for text in ("first", "second"):
        folder.replace_folder(path, {"file": text})
    monkeypatch.setattr(folder, "write_files", fill_the_disk)
    with pytest.raises(autotune.AutotuneError, match="No space left"):
        folder.replace_folder(path, {"file": "half"})
    assert (list(tmp_path.iterdir()), (path / "file").read_text()) == ([path], "second")


def test_loading_something_else_is_refused(tmp_path):
    with pytest.raises(autotune.InputError, match="no tuned library"):
        autotune.load(tmp_path)
