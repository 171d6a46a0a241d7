"""A user's function may take the name of a newer op. That op stays within reach, from Python and from C."""

import re

import numpy as np
import pytest

import autotune
from autotune.codegen import Compiler
from tests.release.test_names import entry
from tests.tools import run

PROGRAM = r"""
#include <stdio.h>
#include "names.h"

int main(void) {
  const float x[] = {-2, 2, -2, 2};
  float ours[4], theirs[4];
  names_plan *plan;
  const names__layer_norm_desc builtin = {sizeof builtin, .input = {1, {4}}};
  if (names__layer_norm_plan(&builtin, &plan) || names_run(plan, (const void *[]){x}, ours)) return 1;
  const names_layer_norm_desc own = {sizeof own, .inputs = {{1, {4}}}};
  if (names_layer_norm_plan(&own, &plan) || names_run(plan, (const void *[]){x}, theirs)) return 1;
  printf("%g %g", ours[1], theirs[1]);
}
"""


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    entries = entry("op", "layer_norm", folder), entry("expression", "rms_norm", folder)
    (folder / "names.toml").write_text("".join(entries) + '[[kernel]]\nop = "rms_norm"\nshape = [4]\n')
    return autotune.tune(folder / "names.toml", out=folder, budget=0, threads=1)


def test_python_has_both(names):
    k, x = autotune.load(names), np.float32([-2, 2, -2, 2])
    assert k.layer_norm(x).tolist() == k.rms_norm(x).tolist() == [5, 9, 5, 9]
    assert k.builtin.layer_norm(x, eps=0).tolist() == k.builtin.rms_norm(x, eps=0).tolist() == [-1, 1, -1, 1]
    assert k.builtin.rms_norm.bind(x).source == "tuned"
    assert k.builtin.matmul is k.matmul


def test_c_has_both(names, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    flags = f"-I{names}/include", names / "lib/libnames.a", "-pthread", "-lm"
    Compiler.find().run(["main.c", *flags, "-o", "main"], cwd=tmp_path)
    assert run(tmp_path / "main") == "1 9"


def test_no_name_of_a_library_makes_an_export_collide_with_a_hidden_symbol(library):
    """A library called gemm exports gemm_run, so no hidden function may have that name."""
    listing = run("nm", "--defined-only", library / "lib/libkernels.so")
    texts = "".join(path.read_text() for path in library.glob("src/runtime/**/*.h"))
    shared = set(re.findall(r"^(?!static)\w.*?(\w+)\(", texts, re.MULTILINE))
    suffixes = tuple(re.findall(r"^\w+ T kernels(_\w+)$", listing, re.MULTILINE))
    assert "plan_reshape" in shared
    assert [name for name in shared if name.endswith(suffixes) and not name.startswith("at_")] == []
