"""A free-threaded Python, which cannot load the abi3 extension that another Python has built."""

import sys

import pytest

import autotune
from tests.release.tools import unpack
from tests.tools import require, run, run_python

USE = """
import pickle, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np, kernels as k

layer = k.Linear(np.ones((90, 90), np.float32))

def work(rows):
    x = np.ones((rows % 50 + 1, 90), np.float32)
    k.set_num_threads(1 + rows % 2)
    return (k.relu(layer(x)) == 90).all() and (pickle.loads(pickle.dumps(layer)).bind(x)() == 90).all()

with ThreadPoolExecutor(8) as pool:
    print(all(pool.map(work, range(400))), k._native.compiled_calls)
"""


def test_a_library_is_called_without_its_extension(library):
    pretend = "import sysconfig; sysconfig.get_config_vars(); sys.abiflags = 't'"
    assert run_python(library, USE, first=pretend) == "True None"


def test_a_folder_of_the_first_release_is_refused(tmp_path, monkeypatch):
    folder = unpack(tmp_path) / "generated/kernels"
    monkeypatch.setattr(sys, "abiflags", "t")
    with pytest.raises(ImportError, match=r"free-threaded Python; run `autotune build`"):
        autotune.load(folder)


@pytest.mark.exhaustive
def test_a_real_one_imports_the_library_and_keeps_the_gil_off(library, tmp_path):
    require("micromamba")
    run(
        "micromamba",
        "create",
        "-qy",
        "-p",
        tmp_path / "env",
        "-c",
        "conda-forge",
        "python-freethreading",
        "pip",
    )
    python = tmp_path / "env/bin/python"
    run(python, "-m", "pip", "install", "-q", "numpy", "cffi")
    printed = run(python, "-c", f"{USE}print(sys._is_gil_enabled())", cwd=library.parent)
    assert printed.split() == ["True", "None", "False"]
