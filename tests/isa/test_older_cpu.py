"""A library for AVX2 on a CPU without it: a message, and no illegal instruction."""

import os

import pytest

from autotune.codegen import Compiler
from autotune.core.machine import ISAS, host
from tests.isa.checks import execute
from tests.isa.samples import sample
from tests.isa.toolchains import Toolchain, compiler_for
from tests.tools import require, run_python

AVX2 = ISAS["avx2"]
NEHALEM = "qemu-x86_64", "-cpu", "Nehalem"


@pytest.mark.usefixtures("library")  # for its objects
def test_c_gets_a_status(tmp_path):
    require(NEHALEM[0])
    compiler = Compiler.find() if host().supports(AVX2) else compiler_for(AVX2)
    done, _ = execute(Toolchain(AVX2, compiler, NEHALEM), sample(AVX2)[:1], tmp_path, is_sample=True)
    assert done.returncode == 2
    assert b"this CPU lacks avx2" in done.stderr


@pytest.mark.only_if(host().supports(AVX2), reason="needs a Python for x86-64, and a library for AVX2")
def test_python_gets_an_import_error(library):
    require(NEHALEM[0])
    report = "sys.excepthook = lambda kind, error, _: (print(kind.__name__, error, flush=True), os._exit(0))"
    # A BLAS that is told which kernels to use would fail first.
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    said = run_python(library, "", first=report, under=NEHALEM, env=environment)
    assert said.startswith("ImportError") and "this CPU lacks avx2" in said
