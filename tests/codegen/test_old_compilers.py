"""A compiler that is older than the CPU. A script in front of today's refuses what an old one would."""

import platform
import shlex
from dataclasses import replace

import pytest

import autotune
from autotune.codegen import Compiler
from autotune.core.machine import ISAS, host
from autotune.core.manifest import read_manifest

pytestmark = pytest.mark.only_if(platform.machine() == "x86_64", reason="needs a compiler for x86-64")

OLD = {
    "compiler": 'case "$*" in *-mavxvnni*) echo "error: unrecognized option" >&2; exit 1 ;; esac',
    "assembler": 'if grep -qs "{vex}" ./*.c; then echo "Error: unsupported instruction" >&2; exit 1; fi',
}


@pytest.fixture(params=OLD)
def old(request, tmp_path):
    script = tmp_path / "old-cc"
    script.write_text(f'#!/bin/sh\n{OLD[request.param]}\nexec {Compiler.find().command} "$@"\n')
    script.chmod(0o755)
    return shlex.quote(str(script))


@pytest.fixture
def tune(tmp_path, monkeypatch):
    """On a CPU whose best is AVX-VNNI. It returns the ISA of the library, which is not compiled."""
    cpu = replace(host(), features=frozenset(ISAS["avxvnni"].features))
    monkeypatch.setattr("autotune.pipeline.host", lambda: cpu)
    monkeypatch.setattr("autotune.library.writer.compiled_files", lambda *_: {})
    (tmp_path / "small.toml").write_text('[[kernel]]\nop = "relu"\nshape = [8]\n')

    def isa_of(**options):
        folder = autotune.tune(tmp_path / "small.toml", out=tmp_path / "out", budget=0, **options)
        return read_manifest(folder).machine.isa

    return isa_of


def test_the_default_isa_is_the_best_that_both_have(tune, old, caplog):
    assert (tune(), caplog.text) == ("avxvnni", "")
    assert tune(cc=old) == "avx2"
    assert "note: using avx2; this CPU also has avxvnni, but that needs GCC 11" in caplog.text


def test_an_isa_that_was_asked_for_is_refused_before_any_work(tune, old, tmp_path):
    with pytest.raises(autotune.InputError, match=r"cannot build avxvnni \(.rror: un.*needs at least GCC 11"):
        tune(cc=old, isa="avxvnni")
    assert not (tmp_path / "out").exists()


def test_a_compiler_that_is_too_old_for_every_isa_is_told_so(tune, caplog):
    without_the_builtin = f"{Compiler.find().command} -D__builtin_convertvector=unknown"
    with pytest.raises(autotune.InputError, match="needs at least GCC 9 or Clang 10"):
        tune(cc=without_the_builtin)
    assert not caplog.text
