"""A library's default name can be imported, and a name that the user chose stays."""

import zipfile

import pytest

import autotune
from autotune.library.model_workload import extract
from autotune.library.wheel import write_wheel
from autotune.pipeline import library_name
from tests.graph.builder import Builder, write
from tests.tools import run_python

SHAPES = '[[kernel]]\nop = "relu"\nshape = [8]\n'


def test_a_model_called_types_imports(library, tmp_path):
    b = Builder()
    path = b.output(b("Relu", b.input(1, 8))).save(tmp_path, "types")
    assert run_python(write(path), "print(k.__name__, k.Model().inputs[0].shape)") == "kernels_types (1, 8)"
    assert extract(path, {})[0].startswith('name = "kernels_types"')


@pytest.mark.parametrize("stem", ["json", "math", "numpy", "os", "random", "sys", "time"])
def test_a_module_that_is_always_needed_keeps_its_name(tmp_path, stem):
    (tmp_path / f"{stem}.toml").write_text(SHAPES)
    for suffix in ("toml", "onnx"):
        assert library_name(f"{tmp_path}/{stem}.{suffix}", tmp_path) == f"kernels_{stem}"


def test_names_that_worked_stay(tmp_path):
    for stem in ("wave", "code", "test", "Types"):
        assert library_name(f"{stem}.onnx", tmp_path) == stem
    (tmp_path / "types.toml").write_text(f'name = "types"\n{SHAPES}')
    assert library_name(f"{tmp_path}/types.toml", tmp_path) == "types"


def test_a_library_that_exists_keeps_its_name_and_its_wheel_gets_one_that_imports(library, tmp_path, caplog):
    (tmp_path / "types.toml").write_text(SHAPES)
    folder = autotune.tune(tmp_path / "types.toml", out=tmp_path, name="types", budget=0, threads=1)
    assert "`import types` may find another module" in caplog.text
    assert library_name(f"{tmp_path}/types.toml", tmp_path) == folder.name == "types"
    with zipfile.ZipFile(write_wheel(folder, tmp_path / "dist")) as wheel:
        wheel.extractall(tmp_path / "site")
    assert run_python(tmp_path / "site/kernels_types", "print(k.relu(np.float32([-1, 2])))") == "[0. 2.]"
