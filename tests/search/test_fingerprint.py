"""A study depends on the code of its own kernels and plan, and on no other."""

import random
import shutil

import pytest

from autotune.codegen import fingerprint
from autotune.codegen.objects import header_names
from autotune.codegen.render import TEMPLATES, render_unit
from autotune.core.machine import ISAS, Caches, Target
from autotune.search import Setup
from autotune.search.identity import Identity
from autotune.workload import problem_from_entry
from tests.cases import PROBLEMS
from tests.search.fakes import Blocked

TARGET = Target(ISAS["avx2"], Caches(), 1)
ENTRIES = {
    "matmul": {"op": "matmul", "m": 24, "n": 40, "k": 16},
    "int8 linear": {"op": "linear", "m": 24, "n": 40, "k": 16, "dtype": "int8"},
    "mean": {"op": "mean", "shape": [8, 32], "axis": 1},
    "softmax": {"op": "softmax", "shape": [8, 32]},
}


def circumstances():
    problems = {name: problem_from_entry(entry) for name, entry in ENTRIES.items()}
    return {name: Identity(problem, TARGET, Setup()).circumstances for name, problem in problems.items()}


@pytest.mark.parametrize(
    ("edited", "restarted"),
    [
        ("kernels/reduce/softmax.c.j2", {"softmax"}),
        ("kernels/reduce/sums.h", {"mean", "softmax"}),
        ("kernels/gemm/wide_pairs.h", {"int8 linear"}),
        ("kernels/unit.c.j2", set(ENTRIES)),
        ("simd/avx2.h", set(ENTRIES)),
        ("simd/avx512.h", set()),
        ("kernels/gemm/a_new_kernel.c.j2", set()),
        ("kernels/gemm/a_new_header.h", set()),
        ("runtime/ops/gemm/matmul.c", {"matmul"}),
        ("runtime/ops/reduce/reduce.c", {"mean", "softmax"}),
        ("kernels/norm/norm.c.j2", set()),
        ("runtime/core/threadpool.c", set()),
        ("package/api.h.j2", set()),
    ],
)
def test_an_edit_restarts_only_the_studies_that_use_the_file(tmp_path, monkeypatch, edited, restarted):
    before = circumstances()
    copy = shutil.copytree(TEMPLATES, tmp_path / "templates")
    assert (copy / edited).exists() == ("a_new" not in edited)
    with (copy / edited).open("a") as file:
        file.write("/* edited */\n")
    monkeypatch.setattr(fingerprint, "TEMPLATES", copy)
    assert {name for name, digest in circumstances().items() if digest != before[name]} == restarted


def test_a_plan_brings_its_headers_and_their_sources_but_not_the_core(tmp_path, monkeypatch):
    class Planned(Blocked):
        def plan_files(self, variant):
            return ["runtime/ops/plan.c"]

    used = {
        "blocked.c.j2": '{% import "macros.j2" as macros %}',
        "macros.j2": "",
        "runtime/ops/plan.c": '#include "loops.h"\n#include "runtime/core/plan.h"\n#include "api.h"',
        "runtime/ops/loops.h": "",
        "runtime/ops/loops.c": '#include "kernels/edge.h"',
        "kernels/edge.h": "",
        "kernels/edge.c.j2": '#include "kernels/helper.h"',
        "kernels/helper.h": "",
    }
    unused = {"runtime/core/plan.h": '#include "other.h"', "runtime/core/plan.c": "", "other.h": ""}
    for name, text in (used | unused).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(fingerprint, "TEMPLATES", tmp_path)
    assert fingerprint.source_files(Planned(), Planned().space(TARGET), TARGET.isa) == used.keys()


@pytest.mark.parametrize("isa", ["avx2", "neondot"])
def test_whatever_a_rendered_kernel_includes_is_counted(isa):
    target = Target(ISAS[isa], Caches(), 1)
    for problem in PROBLEMS:
        space = problem.space(target)
        variant = space.sample(random.Random(0))
        unit = problem.unit(variant, target.isa)
        names = [
            name for name in header_names(render_unit(unit, target.isa).text) if (TEMPLATES / name).exists()
        ]
        wanted = {
            name
            for name in (unit.template, *names, *problem.plan_files(variant))
            if "runtime/core/" not in name
        }
        assert wanted <= fingerprint.source_files(problem, space, target.isa), problem.label()
