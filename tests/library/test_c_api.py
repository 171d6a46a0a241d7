"""A library as a C programmer meets it."""

import os
import re
from pathlib import Path

import pytest

from autotune.codegen import Compiler
from autotune.codegen.compiler import FLAGS
from autotune.machine import host
from tests.tools import require, run, write

PROGRAM = Path(__file__).with_name("program.c")


def run_program(source, folder, *flags):
    Compiler.find().run(["-std=c11", source, *flags, "-pthread", "-lm", "-o", folder / "program"])
    return run(folder / "program")


@pytest.mark.parametrize("kind", ["so", "a"])
def test_a_program_links_and_runs(library, tmp_path, kind):
    flags = f"-I{library}/include", library / f"lib/libkernels.{kind}", f"-Wl,-rpath,{library}/lib"
    assert run_program(PROGRAM, tmp_path, *flags) == "ok\n"


@pytest.mark.parametrize(("kind", "table"), [("so", "--dynamic"), ("a", "--extern-only")])
def test_the_symbols_are_those_of_the_header(library, kind, table):
    listing = run("nm", "--defined-only", table, library / f"lib/libkernels.{kind}")
    declared = re.findall(
        r"^\w.*\b(kernels_\w+)\(", (library / "include/kernels.h").read_text(), re.MULTILINE
    )
    assert sorted(re.findall(r"^\w+ \w (\S+)$", listing, re.MULTILINE)) == sorted(declared)


def test_two_static_libraries_share_a_program(library, tmp_path):
    other = write(tmp_path / "other")
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "kernels.h"
        #include "other.h"
        int main(void) {
          other_set_num_threads(0);
          printf("%d %d", *kernels_last_error() != 0, *other_last_error() != 0);
        }
    """)
    flags = [x for path in (library, other) for x in (f"-I{path}/include", path / f"lib/lib{path.name}.a")]
    assert run_program(tmp_path / "main.c", tmp_path, *flags) == "0 1"


def test_clang_has_no_warning_for_the_plain_sources_and_a_kernel_of_each_kind(library):
    """tests/isa holds the usual compiler to the same warnings."""
    require("clang")
    sources = sorted((library / "src").rglob("*.c"))
    kinds = {path.name.split("_")[0] if path.parent.name == "kernels" else path: path for path in sources}
    flags = *FLAGS, *host().isas[-1].flags, "-Wall", "-Wextra", "-Werror", "-iquote.", "-iquote../include"
    assert run("clang", "-fsyntax-only", *flags, *kinds.values(), cwd=library / "src") == ""


@pytest.mark.slow
@pytest.mark.parametrize("cc", ["clang", "gcc"])
def test_the_sources_build_with_make_and_without_warnings(library, tmp_path, cc):
    require("make", cc)
    settings = f"CC={cc}", "CFLAGS=-O1 -Wall -Wextra -Werror", f"BUILD={tmp_path}"
    run("make", "-j2", "-C", library / "src", *settings, env=os.environ | {"MAKEFLAGS": ""})
    for kind in ("so", "a"):
        flags = f"-I{library}/include", tmp_path / f"libkernels.{kind}", f"-Wl,-rpath,{tmp_path}"
        assert run_program(PROGRAM, tmp_path, *flags) == "ok\n"
