"""A machine with no C compiler and no binutils, from `make tune` on."""

import platform
import shutil
import sys

import pytest

from tests.install.tools import PROGRAM, ROOT, WORKLOAD, check_product, run
from tests.tools import require

pytestmark = pytest.mark.install


@pytest.fixture(scope="module")
def clone(repository, tmp_path_factory):
    """A checkout after `make tune`, with nothing on PATH but its bin/."""
    require("make")
    clone = tmp_path_factory.mktemp("clone")
    run("git", "clone", repository, clone)
    (clone / "bin").mkdir()
    for tool in ("make", "sh", "touch", "uname"):
        (clone / "bin" / tool).symlink_to(shutil.which(tool))
    (clone / "other.toml").write_text(WORKLOAD)
    bare(clone, "make", "tune", "WORKLOAD=other.toml", "BUDGET=3s", "THREADS=1", f"PYTHON={sys.executable}")
    return clone


def bare(clone, *command):
    return run(*command, cwd=clone, PATH=clone / "bin", CC=None)


def linked(clone, source, *names, kind="a"):
    folders = [clone / "generated" / name for name in names]
    flags = [
        flag
        for path in folders
        for flag in (f"-I{path}/include", path / f"lib/lib{path.name}.{kind}", f"-Wl,-rpath,{path}/lib")
    ]
    bare(clone, ".venv/bin/python", "-m", "ziglang", "cc", "-O2", source, *flags, "-o", "program")
    return bare(clone, "./program")


def test_make_tune_brings_its_own_compiler(clone):
    library = clone / "generated/other"
    assert '"compiler": "clang' in (library / "manifest.json").read_text()
    assert '"status":"ok"' in (library / "trials.jsonl").read_text()
    check_product(clone / ".venv/bin/python", "generated.other", clone)
    assert [path.name for path in library.glob("lib/*") if bytes(clone) in path.read_bytes()] == []
    assert "-abi3-manylinux_" in bare(clone, ".venv/bin/autotune", "wheel", library)


@pytest.mark.parametrize("kind", ["a", "so"])
def test_two_libraries_and_a_users_op_need_no_binutils(clone, kind):
    workload = ROOT / "examples/rmsnorm.toml"
    bare(clone, ".venv/bin/autotune", "tune", workload, "--name", "kernels", "--budget", "0")
    assert linked(clone, PROGRAM, "kernels", kind=kind) == "ok\n"
    printed = linked(clone, PROGRAM.with_name("two_libraries.c"), "kernels", "other", kind=kind)
    assert printed == "default 22\ntuned 22\nerrors 0 1\n"


@pytest.mark.only_if(platform.machine() == "x86_64", reason="needs an x86 library")
def test_an_old_cpu_is_refused_and_not_crashed(clone):
    """By default Zig would compile the CPU check itself with this CPU's instructions."""
    require("qemu-x86_64")
    (clone / "check.c").write_text(
        '#include <stdio.h>\n#include "other.h"\n'
        "int main(void) { return !other_check_cpu() || puts(other_last_error()) < 0; }"
    )
    run("cc", "check.c", "-Igenerated/other/include", "generated/other/lib/libother.a", "-lm", cwd=clone)
    assert "sse4_1" in run("qemu-x86_64", "-cpu", "core2duo", "./a.out", cwd=clone)
