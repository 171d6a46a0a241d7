"""Kernels with each ISA's real headers, flags and assembly, which SIMDe does not use."""

import re

import pytest

from autotune.codegen.objects import ObjectCache
from autotune.core.machine import ISAS, host
from autotune.library.sources import headers, library_sources
from tests.isa.toolchains import BASE_OF, compiler_for


def compile_kernels(name, cc, pattern, count=None):
    isa = ISAS[name]
    kernels = [x for x in library_sources(isa, host().caches, [1], []) if re.search(pattern, x.path)]
    return ObjectCache(compiler_for(isa, cc), headers()).compile_all(kernels[:count])


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("name", BASE_OF)
def test_a_dot_step_compiles_without_warnings(cc, name):
    assert compile_kernels(name, cc, "kernels/.*quads", count=1)


@pytest.mark.isas
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize(("name", "pattern"), [("avx512", ""), ("avx512vnni", "_i8_"), ("avxvnni", "_i8_")])
def test_every_kernel_compiles_without_warnings(cc, name, pattern):
    assert compile_kernels(name, cc, f"kernels/.*{pattern}")
