"""The project, installed in each way and on each Python, far from its checkout."""

import tarfile
import zipfile

import pytest

from tests.install.tools import WORKLOAD, check_product, pip, run

pytestmark = pytest.mark.install


def test_the_distributions_hold_all_that_is_needed_and_no_junk(repository, distributions):
    tracked = set(run("git", "ls-files", cwd=repository).splitlines())
    with tarfile.open(distributions["sdist"]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names - tracked == {"PKG-INFO"}
    assert {name for name in tracked - names if not name.startswith(".")} == set()

    with zipfile.ZipFile(distributions["wheel"]) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
        assert any(name.endswith("/LICENSE") for name in wheel.namelist())
    package = {name for name in tracked if name.startswith("autotune/")}
    assert names == package | {f"autotune/{name}" for name in tracked if name.startswith("templates/")}


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_it_tunes(environment, distributions, source, tmp_path):
    pip(environment, "install", "--force-reinstall", "--no-deps", distributions[source])
    (tmp_path / "small.toml").write_text(WORKLOAD)
    printed = run(
        environment / "autotune", "tune", "small.toml", "--budget", "2s", "--threads", "1", cwd=tmp_path
    )
    assert printed.endswith("Wrote generated/small\n")
    assert '"status":"ok"' in (tmp_path / "generated/small/trials.jsonl").read_text()
    check_product(environment / "python", "generated.small", tmp_path)


def test_it_tunes_without_python_headers(environment, tmp_path):
    (tmp_path / "small.toml").write_text(WORKLOAD)
    (tmp_path / "sitecustomize.py").write_text(
        "import sysconfig\n"
        "paths = sysconfig.get_paths\n"
        "sysconfig.get_paths = lambda *a, **k: paths(*a, **k) | {'include': '/absent'}\n"
    )
    tune = environment / "autotune", "tune", "small.toml", "--budget", "2s", "--threads", "1"
    run(*tune, cwd=tmp_path, PYTHONPATH=tmp_path)
    assert not list(tmp_path.glob("generated/small/lib/*.abi3.so"))
    check_product(environment / "python", "generated.small", tmp_path)
    assert "-py3-none-manylinux_" in run(environment / "autotune", "wheel", "generated/small", cwd=tmp_path)


def test_with_no_compiler_and_no_extra_it_says_what_to_install(environment, tmp_path):
    said = run(environment / "autotune", "tune", cwd=tmp_path, status=2, PATH=environment, CC=None)
    assert "build-essential" in said and "kernel-autotune[zig]" in said
