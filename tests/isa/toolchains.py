"""How this machine builds and runs a program for an ISA: natively, under QEMU or through SIMDe."""

import os
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from autotune.codegen import CompileError, Compiler
from autotune.codegen.render import digest
from autotune.core.machine import ISAS, Isa, host
from tests.tools import require

WARNINGS = "-Wall -Wextra -Werror"
SIMDE = Path(__file__).with_name("simde")

# Each of these adds an exact dot step to another ISA, and changes no other kernel.
BASE_OF = {"avxvnni": "avx2", "avx512vnni": "avx512", "neondot": "neon"}
_BEYOND_QEMU = ("avxvnni", "avx512", "avx512vnni")


@dataclass(frozen=True)
class Toolchain:
    isa: Isa
    compiler: Compiler
    emulator: tuple[str, ...] = ()

    def link(self, program, *arguments):
        """Returns the command that runs the program."""
        static = ["-static"] if self.emulator else []  # so QEMU needs no foreign libraries
        self.compiler.run([*arguments, "-pthread", "-lm", *static, "-o", program])
        return (*self.emulator, program)

    def run(self, folder, arguments, given=b""):
        command = self.link(folder / "program", *arguments)
        return subprocess.run(command, input=given, capture_output=True, timeout=300)


def compiler_for(isa, cc="gcc"):
    """GCC or Clang, with warnings as errors."""
    if isa.architecture in (None, host().architecture):
        require(cc)
        return Compiler.find(f"{cc} {WARNINGS}")
    triple = f"{isa.architecture}-linux-gnu"
    require(cc, f"{triple}-gcc")  # Clang borrows its linker and C library
    return Compiler.find(
        f"clang --target={triple} {WARNINGS}" if cc == "clang" else f"{triple}-gcc {WARNINGS}"
    )


def needs_simde(name):
    return name in _BEYOND_QEMU and not host().supports(ISAS[name])


def toolchain(name, cc="gcc"):
    if needs_simde(name):
        return through_simde(name, cc)
    isa = ISAS[name]
    emulator = () if host().supports(isa) else (f"qemu-{isa.architecture}", "-cpu", "max")
    require(*emulator[:1])
    return Toolchain(isa, compiler_for(isa, cc), emulator)


def through_simde(name, cc="gcc"):
    # AVX-VNNI keeps the instructions of AVX2, whose header has assembly. AVX-512 becomes plain C.
    real = toolchain("avx2" if name == "avxvnni" else "portable", cc)
    try:
        real.compiler.run(["-E", "-x", "c", "-include", "simde/simde-common.h", os.devnull])
    except CompileError:
        pytest.skip("SIMDe is not installed")
    flags = [*real.isa.flags, "-O0", "-w", "-Wno-psabi", f"-I{SIMDE}"]
    # The digest makes the cache of objects notice a change to the stand-in.
    flags += [f"-DS{digest((SIMDE / 'immintrin.h').read_text())}"]
    flags += [f"-DPRETEND_{name.upper()}"] if name in BASE_OF else []
    isa = replace(ISAS[name], widths=ISAS[name].widths[:1], features=(), flags=tuple(flags))
    return replace(real, isa=isa)
