"""The 8-bit kernels with each ISA's real headers and flags, which emulation does not use."""

import re

import pytest

from autotune.codegen import Compiler
from autotune.codegen.compiler import FLAGS
from autotune.codegen.objects import ObjectCache, write_files
from autotune.library.sources import headers, library_sources
from autotune.machine import ISAS, host
from tests.tools import require, run

WARNINGS = "-Wall", "-Wextra", "-Werror"


def command(cc, isa):
    require(cc)
    if isa.architecture in (None, host().architecture):
        return [cc, *WARNINGS]
    triple = f"{isa.architecture}-linux-gnu"
    require(f"{triple}-gcc")
    return [cc, f"--target={triple}", *WARNINGS] if cc == "clang" else [f"{triple}-gcc", *WARNINGS]


def kernels(isa):
    sources = library_sources(isa, host().caches, [1], [])
    return [source for source in sources if re.search("_(i8|u8|u?int8)_", source.path)]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("name", ["avxvnni", "avx512vnni", "neondot"])
def test_a_dot_step_compiles_without_warnings(cc, name, tmp_path):
    isa = ISAS[name]
    source = next(source for source in kernels(isa) if "quads" in source.path)
    write_files(tmp_path, {**headers(), source.path: source.text})
    assert run(*command(cc, isa), *FLAGS, *isa.flags, "-iquote.", "-S", source.path, cwd=tmp_path) == ""


@pytest.mark.slow
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("name", ISAS)
def test_every_kernel_compiles_without_warnings(cc, name):
    compiler = Compiler.find(" ".join(command(cc, ISAS[name])))
    assert ObjectCache(compiler, headers()).compile_all(kernels(ISAS[name]))
