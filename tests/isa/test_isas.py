"""Every op on every ISA: natively, under QEMU or through SIMDe, and with warnings as errors."""

import dataclasses
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from autotune.codegen import CompileError, Compiler
from autotune.codegen.render import digest
from autotune.machine import ISAS, host
from autotune.measure.comparison import mismatch
from tests.cases import PROBLEMS, variants
from tests.isa.driver import build_driver
from tests.tools import require, run_python, target

THREADS = 2
WARNINGS = "-Wall -Wextra -Werror"
SIMDE = Path(__file__).with_name("simde")


def toolchain(isa):
    """The compiler for an ISA, and the words that go before its programs."""
    architecture = isa.architecture or host().architecture
    if architecture == host().architecture:
        cc = os.environ.get("CC") or "cc"
    else:
        require(cc := f"{architecture}-linux-gnu-gcc")
    emulator = [] if host().supports(isa) else [f"qemu-{architecture}", "-cpu", "max"]
    require(*emulator[:1])
    return Compiler.find(f"{cc} {WARNINGS}"), emulator


def cases_of(isa):
    # The host's own ISA has tests/kernels; elsewhere a few new units for each op must do.
    first_of_family = {type(problem): problem for problem in reversed(PROBLEMS)}.values()
    return [
        (problem, variant)
        for problem in PROBLEMS
        for variant in variants(problem, target(THREADS, isa), 4, fresh=problem in first_of_family)
    ]


def execute(compiler, emulator, isa, cases, folder):
    arrays = {problem: problem.test_inputs(np.random.default_rng(0)) for problem, _ in cases}
    program = folder / "driver"
    compiler.run([*build_driver(compiler, isa, THREADS, cases), *["-static"] * bool(emulator), "-o", program])
    data = b"".join(array.tobytes() for problem, _ in cases for array in arrays[problem])
    return subprocess.run([*emulator, program], input=data, capture_output=True, timeout=300), arrays


def check(compiler, emulator, isa, folder):
    cases = cases_of(isa)
    done, arrays = execute(compiler, emulator, isa, cases, folder)
    rest = memoryview(done.stdout)
    for problem, variant in cases:
        out, expected = problem.output(), problem.reference(*arrays[problem])
        assert len(rest) >= out.bytes, (problem, variant, done.returncode, done.stderr)
        actual, rest = np.frombuffer(rest[: out.bytes], out.dtype).reshape(out.shape), rest[out.bytes :]
        allowed = problem.allowed_error(variant, arrays[problem], expected)
        assert mismatch(actual, expected, allowed) is None, (problem, variant)
    assert (done.returncode, len(rest)) == (0, 0)


def slow_if_the_hosts(name):
    """tests/kernels runs that ISA anyway."""
    return pytest.param(name, marks=[pytest.mark.slow] * (ISAS[name].widths == host().isas[-1].widths))


@pytest.mark.parametrize("name", [*map(slow_if_the_hosts, ["portable", "sse4", "avx2", "avx512", "neon"])])
def test_every_op_is_right(name, tmp_path):
    isa = ISAS[name]
    if name == "avx512" and not host().supports(isa):
        pytest.skip("neither this CPU nor QEMU has AVX-512; SIMDe stands in")
    check(*toolchain(isa), isa, tmp_path)


@pytest.mark.parametrize(
    "_", [pytest.param("avx512", marks=[pytest.mark.slow] * host().supports(ISAS["avx512"]))]
)
def test_every_op_is_right_through_simde(_, tmp_path):
    compiler, real = Compiler.find(), ISAS["avx512"]
    try:
        compiler.run(["-E", "-x", "c", "-include", "simde/simde-common.h", os.devnull])
    except CompileError:
        pytest.skip("SIMDe is not installed")
    # The digest makes the cache of objects notice a change to the stand-in.
    flags = ("-O0", "-w", "-Wno-psabi", f"-I{SIMDE}", f"-DS{digest((SIMDE / 'immintrin.h').read_text())}")
    check(compiler, [], dataclasses.replace(real, widths=real.widths[:1], features=(), flags=flags), tmp_path)


def test_an_older_cpu_gets_a_status_from_c(tmp_path):
    require("qemu-x86_64")
    isa, problem = ISAS["avx2"], PROBLEMS[0]
    cases = [(problem, problem.default(target(THREADS, isa)))]
    done, _ = execute(toolchain(isa)[0], ["qemu-x86_64", "-cpu", "Nehalem"], isa, cases, tmp_path)
    assert done.returncode == 2
    assert b"this CPU lacks avx2" in done.stderr


@pytest.mark.skipif(not host().supports(ISAS["avx2"]), reason="the host's library needs no AVX2")
def test_an_older_cpu_gets_an_import_error(library):
    require("qemu-x86_64")
    report = "sys.excepthook = lambda kind, error, _: (print(kind.__name__, error, flush=True), os._exit(0))"
    # A BLAS that is told which kernels to use would fail first.
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    said = run_python(library, "", first=report, under=["qemu-x86_64", "-cpu", "Nehalem"], env=environment)
    assert said.startswith("ImportError") and "this CPU lacks avx2" in said
