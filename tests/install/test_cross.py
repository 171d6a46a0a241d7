"""Libraries for the other architecture, run under QEMU."""

import platform
import shutil
import sys

import numpy as np
import pytest

from tests.install.tools import PROGRAM, ROOT, run, save_network
from tests.tools import require

pytestmark = pytest.mark.install

OTHER, ISA = ("aarch64", "neon") if platform.machine() == "x86_64" else ("x86_64", "sse4")
CC, QEMU = f"{OTHER}-linux-gnu-gcc", (f"qemu-{OTHER}", "-L", f"/usr/{OTHER}-linux-gnu")

RUN_MODEL = """
#include <stdio.h>
#include "kernels.h"
int main(void) {
  static float x[8 * 6 * 6], y[16 * 6 * 6];
  kernels_model *model;
  return !fread(x, sizeof x, 1, fopen("x", "rb")) || kernels_model_create("kernels/model", &model) ||
         kernels_model_run(model, (const void *[]){x}, (void *[]){y}) ||
         !fwrite(y, sizeof y, 1, fopen("y", "wb"));
}
"""


@pytest.fixture(autouse=True)
def _tools():
    require(CC, QEMU[0])


def autotune(*arguments, **options):
    return run(sys.executable, "-m", "autotune", *arguments, cwd=ROOT, **options)


def emulated(source, folder, kind):
    library = folder / "kernels"
    flags = f"-I{library}/include", library / f"lib/libkernels.{kind}", f"-Wl,-rpath,{library}/lib"
    run(CC, source, *flags, "-pthread", "-lm", "-o", folder / "program")
    return run(*QEMU, "./program", cwd=folder)


def check_model(folder):
    data = np.load(folder / "net.npz")
    data["x"].tofile(folder / "x")
    (folder / "main.c").write_text(RUN_MODEL)
    for kind in ("a", "so"):
        emulated(folder / "main.c", folder, kind)
        np.testing.assert_allclose(np.fromfile(folder / "y", np.float32), data["y"].ravel(), atol=1e-4)


def test_tuning_for_the_other_architecture(tmp_path):
    workload = ROOT / "examples/rmsnorm.toml"
    autotune(
        "tune", workload, "--name", "other", "--isa", ISA, "--cc", CC, "--budget", "0", "--out", tmp_path
    )
    assert f"compiled for {OTHER}" in run(sys.executable, "-c", "import other", cwd=tmp_path, status=1)
    assert f"{ISA} is an ISA of {OTHER}" in autotune("build", tmp_path / "other", status=2)

    options = "--name", "kernels", "--isa", ISA, "--cc", CC, "--budget", "0", "--out", tmp_path
    autotune("tune", save_network(tmp_path), *options)
    check_model(tmp_path)


def test_a_portable_library_is_built_again_for_it_and_back(tmp_path):
    options = "--name", "kernels", "--isa", "portable", "--budget", "0", "--out", tmp_path / "first"
    autotune("tune", save_network(tmp_path), *options)
    library = shutil.move(tmp_path / "first/kernels", tmp_path)
    assert f"for {OTHER}" in autotune("build", library, "--cc", CC)
    check_model(tmp_path)
    wheel = autotune("wheel", library, "--version", "2.1", "--out", tmp_path)
    assert wheel.startswith(f"{tmp_path}/kernels-2.1-py3-none-manylinux_2_") and wheel.endswith(
        f"_{OTHER}.whl\n"
    )
    autotune("build", library)
    run(sys.executable, "-c", "import kernels; kernels.Model()", cwd=tmp_path)


def test_every_op_runs_there(tmp_path):
    autotune(
        "tune", "quantize", "--name", "kernels", "--isa", ISA, "--cc", CC, "--budget", "0", "--out", tmp_path
    )
    assert emulated(PROGRAM, tmp_path, "a") == "ok\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cc", CC], "nothing can be timed"),
        (["--cc", CC, "--budget", "0"], f"builds for {OTHER}, but"),
        (["--isa", ISA, "--budget", "0"], f"such as {CC}"),
    ],
)
def test_a_mismatch_is_one_message_before_any_work(tmp_path, options, cause):
    (said,) = autotune("tune", *options, "--out", tmp_path / "out", status=2).splitlines()
    assert cause in said and not list(tmp_path.iterdir())
