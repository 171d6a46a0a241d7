"""Every op on every ISA: natively, under QEMU or through SIMDe, and with warnings as errors."""

import dataclasses
import itertools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from autotune.codegen import CompileError, Compiler
from autotune.codegen.render import digest
from autotune.machine import ISAS, host
from autotune.measure.comparison import mismatch
from autotune.ops import support_units
from autotune.ops.quantized import Quantized
from tests.cases import PROBLEMS, REPRODUCIBLE, RarelyClipping, variants
from tests.isa.driver import build_driver
from tests.isa.samples import avx512_sample, vnni_sample
from tests.tools import bind, require, run_python, target

THREADS = 2
WARNINGS = "-Wall -Wextra -Werror"
SIMDE = Path(__file__).with_name("simde")
LISTED = next(problem for problem in PROBLEMS if isinstance(problem, RarelyClipping))
CONTRACTIONS = [problem for problem in REPRODUCIBLE if problem.op in ("matmul", "linear", "conv2d")]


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


def cases_of(isa, problems):
    # The host's own ISA has tests/kernels; elsewhere a few new units must do.
    ordinary = [problem for problem in problems if not isinstance(problem, Quantized)]
    first_of_family = [*{type(problem): problem for problem in reversed(ordinary)}.values(), LISTED]
    return [
        (problem, variant)
        for problem in problems
        for variant in variants(problem, target(THREADS, isa), 4, fresh=problem in first_of_family)
    ]


def execute(compiler, emulator, isa, cases, folder, other_flags=None, only=None):
    arrays = {problem: problem.test_inputs(np.random.default_rng(0)) for problem, _ in cases}
    program, objects = folder / "driver", build_driver(compiler, isa, THREADS, cases, other_flags, only)
    compiler.run([*objects, *["-static"] * bool(emulator), "-o", program])
    data = b"".join(array.tobytes() for problem, _ in cases for array in arrays[problem])
    return subprocess.run([*emulator, program], input=data, capture_output=True, timeout=300), arrays


@pytest.fixture
def check(k, tmp_path):
    def verify(compiler, emulator, isa, extends=None, sample=None):
        """An ISA that `extends` another by a dot step is tested only where that is used.

        A `sample` of cases is run instead of all, and little but its kernels is compiled.
        """
        cases = sample or cases_of(isa, CONTRACTIONS if extends else PROBLEMS)
        only = sample and [support_units(isa).integer_winograd, *(p.unit(v, isa) for p, v in sample)]
        done, arrays = execute(compiler, emulator, isa, cases, tmp_path, extends and extends.flags, only)
        rest = memoryview(done.stdout)
        for problem, group in itertools.groupby(cases, lambda case: case[0]):
            out, (call, expected) = problem.output(), bind(k, problem)
            for _, variant in group:
                assert len(rest) >= out.bytes, (isa.name, problem, variant, done.returncode, done.stderr)
                actual, rest = (
                    np.frombuffer(rest[: out.bytes], out.dtype).reshape(out.shape),
                    rest[out.bytes :],
                )
                if problem in REPRODUCIBLE:  # tests/kernels shows that the host's bytes are right
                    wrong = mismatch(actual, call(), 0)
                else:
                    wrong = mismatch(
                        actual, expected, problem.allowed_error(variant, arrays[problem], expected)
                    )
                assert wrong is None, (isa.name, problem, variant)
        assert (done.returncode, len(rest)) == (0, 0)

    return verify


def slow_if_the_hosts(name):
    """tests/kernels runs that ISA anyway."""
    return pytest.param(name, marks=[pytest.mark.slow] * (ISAS[name] == host().isas[-1]))


@pytest.mark.parametrize("name", [*map(slow_if_the_hosts, ["portable", "sse4", "avx2", "avx512", "neon"])])
def test_every_op_is_right(check, name):
    isa = ISAS[name]
    if name == "avx512" and not host().supports(isa):
        pytest.skip("neither this CPU nor QEMU has AVX-512; SIMDe stands in")
    check(*toolchain(isa), isa)
    if name == "neon":  # in the same test, to find its objects compiled
        check(*toolchain(ISAS["neondot"]), ISAS["neondot"], extends=isa)


def through_simde(name, *flags):
    try:
        Compiler.find().run(["-E", "-x", "c", "-include", "simde/simde-common.h", os.devnull])
    except CompileError:
        pytest.skip("SIMDe is not installed")
    # The digest makes the cache of objects notice a change to the stand-in.
    flags += ("-O0", "-w", "-Wno-psabi", f"-I{SIMDE}", f"-DS{digest((SIMDE / 'immintrin.h').read_text())}")
    return dataclasses.replace(ISAS[name], widths=ISAS[name].widths[:1], features=(), flags=flags)


@pytest.mark.parametrize(
    ("name", "flags", "sample"),
    [("avx512", (), avx512_sample), ("avx512vnni", ("-DPRETEND_AVX512VNNI",), vnni_sample)],
    ids=["avx512", "avx512vnni"],
)
def test_a_sample_of_avx512_is_right_through_simde(check, name, flags, sample):
    isa = through_simde(name, *flags)
    check(Compiler.find(), [], isa, sample=sample(target(THREADS, isa)))


@pytest.mark.slow
def test_avx512_is_right_through_simde(check):
    plain = through_simde("avx512")
    check(Compiler.find(), [], plain)
    check(Compiler.find(), [], through_simde("avx512vnni", "-DPRETEND_AVX512VNNI"), extends=plain)


@pytest.mark.skipif(not host().supports(ISAS["avx2"]), reason="only the dot step is emulated")
def test_avxvnni_is_right_through_simde(check):
    plain = ISAS["avx2"]
    check(Compiler.find(), [], through_simde("avxvnni", *plain.flags, "-DPRETEND_AVXVNNI"), extends=plain)


def test_an_older_cpu_gets_a_status_from_c(tmp_path):
    require("qemu-x86_64")
    isa, problem = ISAS["avx2"], PROBLEMS[0]
    cases = [(problem, problem.default(target(THREADS, isa)))]
    # The usual compiler has these objects in its cache.
    compiler = Compiler.find() if host().supports(isa) else toolchain(isa)[0]
    done, _ = execute(compiler, ["qemu-x86_64", "-cpu", "Nehalem"], isa, cases, tmp_path)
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
