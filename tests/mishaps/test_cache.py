"""The object cache repairs itself, and tells a fault in a source from one in the machine."""

import os
import platform
import shutil
import sys

import cffi
import pytest

from autotune import AutotuneError
from autotune.codegen import CompileError, Compiler, checksums
from autotune.codegen.objects import ObjectCache
from autotune.codegen.render import Source
from autotune.util import staging
from tests.tools import require, run

ANSWER = Source("answer.c", '__attribute__((visibility("default"))) int answer(void) { return 42; }\n')
VECTORS = Source("vectors.c", "#include <immintrin.h>\nint vectors;\n")

DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "emptied": lambda data: b"",
    "flipped": lambda data: data[:9] + bytes([data[9] ^ 1]) + data[10:],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOTUNE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def cache_with(tmp_path, action=":"):
    """Its compiler runs that shell command before each compile."""
    script = tmp_path / "cc"
    script.write_text(
        f'#!/bin/sh\ncase "$*" in *-c\\ *) {action} ;; esac\nexec {Compiler.find().command} "$@"\n'
    )
    script.chmod(0o755)
    return ObjectCache(Compiler.find(str(script)), {})


def build(cache):
    return cache.link(cache.compile_all([ANSWER]))


def answer_of(path):
    ffi = cffi.FFI()
    ffi.cdef("int answer(void);")
    return ffi.dlopen(str(path)).answer()


def spoil(paths, damage):
    for path in paths:
        data = DAMAGE[damage](path.read_bytes())
        path.unlink()
        path.write_bytes(data)
    checksums._checked.clear()  # as in a new run


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files_are_built_again_and_whole_ones_are_not(tmp_path, folder, damage):
    cache = cache_with(tmp_path, f"echo >> {tmp_path}/compiles")
    whole = build(cache).read_bytes()
    for pattern, compiles in (("*.so", 1), ("*.*o", 2), ("*.sha256", 3)):
        spoil(list(folder.glob(f"*/{pattern}")), damage)
        assert build(cache).read_bytes() == whole
        assert len((tmp_path / "compiles").read_text()) == compiles
    assert answer_of(build(cache)) == 42


@pytest.mark.slow
@pytest.mark.only_if(platform.machine() == "x86_64", reason="only immintrin.h is precompiled")
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("harm", ["*.h", "*.gch", "date"])
def test_a_damaged_precompiled_header_fails_no_compile(folder, cc, harm):
    require(cc)
    cache = ObjectCache(Compiler.find(cc), {})
    first = cache.compile(VECTORS)
    whole, (header,) = first.read_bytes(), folder.glob("*/*.h")
    spoil(list(folder.glob(f"*/{harm}")), "truncated")
    os.utime(header, (0, 0) if harm == "date" else None)
    first.unlink()
    assert cache.compile(VECTORS).read_bytes() == whole


def test_a_deleted_cache_is_built_again_from_the_sources(tmp_path, folder):
    cache = cache_with(tmp_path)
    shared = build(cache)
    shutil.rmtree(folder)
    assert answer_of(cache.intact(shared)) == 42


@pytest.mark.parametrize("mishap", ["kill -s KILL $$", 'rm -rf "$AUTOTUNE_CACHE"', "rm answer.c"])
def test_a_passing_mishap_is_outlived(tmp_path, mishap):
    assert answer_of(build(cache_with(tmp_path, f"mkdir {tmp_path}/once 2>/dev/null && {mishap}"))) == 42
    assert (tmp_path / "once").exists()


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        ("kill -s KILL $$", "SIGKILL"),
        ("exit 143", "status 143"),
        ("ulimit -f 0", "size limit|SIGXFSZ"),
        ("trap '' XFSZ; ulimit -f 0", "File too large"),
        ("echo 'cc: fatal error: Killed signal terminated program cc1' >&2; exit 1", "Killed"),
    ],
)
def test_a_lasting_mishap_is_not_the_sources_fault(tmp_path, folder, mishap, cause):
    with pytest.raises(AutotuneError, match=cause) as caught:
        build(cache_with(tmp_path, mishap))
    assert not isinstance(caught.value, CompileError)
    assert not [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "text", ['int f(void) {\n  return g["out of memory"];\n}\n', '#include "absent.h"\n']
)
def test_a_fault_in_the_source_is_its_own(tmp_path, text):
    with pytest.raises(CompileError, match=r"bad\.c"):
        cache_with(tmp_path).compile(Source("bad.c", text))


def test_a_compiler_may_have_a_relative_path(tmp_path, monkeypatch):
    cache_with(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert answer_of(build(ObjectCache(Compiler.find("./cc"), {}))) == 42


def test_the_files_unused_for_longest_go_first_and_strangers_stay(tmp_path, folder, monkeypatch):
    def add(cache, digit):
        return cache.product(f"{digit * 32}.o", lambda _, file: file.write_bytes(bytes(100)))

    cache = cache_with(tmp_path)
    paths = [add(cache, digit) for digit in "123"]
    strangers = [paths[0].with_name(name) for name in ("mine", "mine.sha256", f"{'a' * 32}.o")]
    for path in strangers:
        path.write_bytes(bytes(1000))
    for age, path in enumerate(sorted(folder.glob("*/*.sha256"))):
        os.utime(path, (age, age))
    checksums._checked.clear()
    monkeypatch.setattr(checksums, "MOST_BYTES", 250)
    cache = cache_with(tmp_path)
    add(cache, "1")
    add(cache, "4")
    assert [path.exists() for path in paths] == [True, False, True]
    assert all(path.exists() for path in strangers)


def test_only_abandoned_staging_folders_are_cleared_away(tmp_path):
    code = "import os, sys, autotune.util.staging as d\nwith d.folder(d.Path(sys.argv[1])): os._exit(0)"
    with staging.folder(tmp_path) as in_use:
        run(sys.executable, "-c", code, tmp_path)
        assert len(list(tmp_path.iterdir())) == 2
        stranger = tmp_path / ".autotune-draft-mine" / "work"
        stranger.mkdir(parents=True)
        staging.clear_abandoned(tmp_path)
        assert in_use.exists() and {*tmp_path.iterdir()} == {in_use.parent, stranger.parent}
    assert [*tmp_path.rglob("*")] == [stranger.parent, stranger]
