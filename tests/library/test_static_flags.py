"""Two static libraries share nothing, whatever flags built them. The sources are small, to be quick."""

import os
import shutil

import pytest

from autotune.codegen import Compiler
from autotune.codegen.objects import ObjectCache, write_files
from autotune.codegen.render import Source
from autotune.library.binaries import _archive
from tests.tools import require, run

COUNTER = "int count;\nint next(void) { return ++count; }\n"
EXPORT = 'int next(void);\n__attribute__((visibility("default"))) int NAME(void) { return next(); }\n'
PROGRAM = "int first(void), second(void);\nint main(void) { first(); return second() != 1; }\n"


def by_make(files, cc, flag, library, folder):
    write_files(folder / "src", files)
    (folder / "include").mkdir()
    shutil.copy(library / "src/Makefile", folder / "src")
    settings = f"CC={cc}", f"CFLAGS=-O2 {flag}"
    run("make", "-C", folder / "src", *settings, "build/libkernels.a", env=os.environ | {"MAKEFLAGS": ""})
    return folder / "src/build/libkernels.a"


def archived(files, cc, flags):
    cache = ObjectCache(Compiler.find(cc), {})
    return _archive(cache.compile_all(Source(path, text, flags) for path, text in files.items()), cache)


def by_tune(files, cc, flag, *_):
    return archived(files, f"{cc} {flag}", ())


def by_build(files, cc, flag, *_):
    return archived(files, cc, (flag,))


@pytest.mark.parametrize("build", [by_make, by_tune, by_build])
@pytest.mark.parametrize(
    ("cc", "flag"), [("gcc", "-flto"), ("gcc", "-fcommon"), ("clang", "-flto"), ("clang", "-flto=thin")]
)
def test_two_static_libraries_link_and_keep_their_own_state(library, tmp_path, build, cc, flag):
    require("make", cc)
    archives = [
        build(
            {"counter.c": COUNTER, "exports.c": EXPORT.replace("NAME", name)},
            cc,
            flag,
            library,
            tmp_path / name,
        )
        for name in ("first", "second")
    ]
    (tmp_path / "main.c").write_text(PROGRAM)
    run(cc, flag, "main.c", *archives, "-o", "main", cwd=tmp_path)
    run(tmp_path / "main")
