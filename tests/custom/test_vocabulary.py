"""What docs/templates.md shows and promises."""

import re
from pathlib import Path

import pytest

from autotune.codegen import Compiler
from autotune.codegen.compiler import FLAGS
from autotune.codegen.render import TEMPLATES
from autotune.core.machine import ISAS, host
from autotune.measure import ProcessRunner
from autotune.ops import FUNCTIONS
from autotune.workload import read_workload
from tests.custom.tools import PYTHON, edited, problem_of, project
from tests.tools import require, run, target

PAGE = (Path(__file__).parents[2] / "docs" / "templates.md").read_text()
HEADERS = {isa.widths[0].header: isa for isa in reversed(ISAS.values())}


@pytest.mark.parametrize("header", HEADERS)
def test_every_documented_word_exists_with_its_documented_type(header):
    isa, cc = HEADERS[header], Compiler.find().command.split()
    if isa.architecture not in (None, host().isas[-1].architecture):
        cc = [f"{isa.architecture}-linux-gnu-gcc"]
        require(*cc)
    section = PAGE.partition("## The SIMD vocabulary")[2]
    words = re.findall(r"`(\w+) (\w+)\(([^`]*)\)`", section)
    assert len(words) == section.count(")`") > 30
    words += [("vf32", f"vf32_{f.name}", ", ".join(["vf32"] * len(f.arguments))) for f in FUNCTIONS.values()]
    lines = [
        f'#define VECTOR_HEADER "simd/{header}.h"\n#include "kernels/custom/vocabulary.h"',
        *(
            f"{result} (*word{i})({parameters}) = {name};"
            for i, (result, name, parameters) in enumerate(words)
        ),
        "INLINE vu32 types(vf32 a, vi32 b, vu8 c) { return (vu32)(a * 2) + (vu32)b + c[LANES] + HAS_FMA; }",
    ]
    run(*cc, *FLAGS, *isa.flags, "-fsyntax-only", "-iquote", TEMPLATES, "-xc", "-", input="\n".join(lines))


REDUCTIONS = """\
static void kernel(const float *x, float *out) {
  const vf32 some = vf32_load_upto(x, LANES);
  out[0] = vf32_reduce_add(some), out[1] = vf32_reduce_max(some), out[2] = vf32_reduce_min(some);
  out[3] = vi32_reduce_add(__builtin_convertvector(some * 64, vi32));
  vf32 spoilt = some;
  spoilt[LANES - 1] = NAN;
  out[4] = vf32_reduce_max(spoilt), out[5] = vf32_reduce_min(spoilt);
}
"""


def test_the_first_example_and_the_reductions_are_right(library, tmp_path):
    python, template, workload = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)[:3]
    problems = [*read_workload(project(tmp_path, python, template, workload)).counts][:1]
    python = edited(
        "x * self.factor", "x.sum(), x.max(), x.min(), np.trunc(x * 64).sum(), np.nan, np.nan", PYTHON
    )
    python = edited("return (self.size,)", "return 6", python)
    for width in target().isa.widths:
        problems.append(
            problem_of(
                tmp_path / width.header,
                python=edited('"unroll": 1', f'"bits": {width.bits}', python),
                template=REDUCTIONS,
                workload=f'[[kernel]]\nop = "scale.py:Scale"\nsize = {width.lanes}',
            )
        )
    with ProcessRunner(Compiler.find(), target().isa) as runner:
        for problem in problems:
            assert runner.verify(problem, 1, problem.default(target())) is None
