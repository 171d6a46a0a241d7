"""The borders that keep a new op or ISA cheap. docs/architecture.md describes them."""

import ast
import re
from pathlib import Path

import autotune
from autotune import ops
from autotune.codegen.objects import header_names
from autotune.codegen.render import TEMPLATES
from autotune.core.machine import ISAS, Caches, Target
from tests.cases import PROBLEMS

PACKAGE = Path(autotune.__file__).parent
CORE = ("codegen", "measure", "search", "report")

PARAMETERS_OF_EVERY_OP = {"bits", "threads"}
FUNCTIONS_OF_FORMULAS = {"min", "max"}

INTRINSIC = re.compile(
    r"\b(_mm\d*_\w+|__m(64|128|256|512|mask)\w*|__builtin_(ia32|aarch64|neon|arm|cpu)_\w+"  # x86, builtins
    r"|v[a-z0-9]+(_[a-z]+)*_[fsu](8|16|32|64)(?= *\()|(u?int|float)\d+x\d+(x\d)?_t"  # NEON
    r"|(__)?asm(__)?(?= *(\(|volatile|__volatile))|\w*intrin\.h|arm_\w+\.h|cpuid\.h)"
)


def words_of_ops():
    """The names of the ops, and of their variants' parameters."""
    target = Target(ISAS["avx2"], Caches(), 2)
    parameters = {name for family in ops.FAMILIES for row in family.defaults(target) for name in row.variant}
    parameters |= {name for problem in PROBLEMS for name in problem.space(target).axes}
    return {*ops.OPS, *parameters} - PARAMETERS_OF_EVERY_OP - FUNCTIONS_OF_FORMULAS


def knowledge_of_ops(source, words):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and node.value in words:
            yield node.value


def test_the_core_knows_no_particular_op():
    words = words_of_ops()
    sample = "variant['algorithm'], op == 'matmul'"
    assert set(knowledge_of_ops(sample, words)) == {"algorithm", "matmul"}
    files = [path for folder in CORE for path in (PACKAGE / folder).rglob("*.py")]
    assert files
    assert [(path, word) for path in files for word in knowledge_of_ops(path.read_text(), words)] == []


def test_the_core_of_the_c_runtime_includes_no_op():
    included = {name for path in TEMPLATES.glob("runtime/core/*") for name in header_names(path.read_text())}
    assert "runtime/core/plan.h" in included
    assert [name for name in included if name.startswith(("runtime/ops", "runtime/model"))] == []
    assert [name for name in included if name.startswith("kernels/") and name.count("/") > 1] == []


def test_intrinsics_and_assembly_stay_in_the_simd_headers():
    files = [path for path in TEMPLATES.rglob("*") if path.suffix in (".c", ".h", ".j2")]
    found = [(path, match[0]) for path in files for match in INTRINSIC.finditer(path.read_text())]
    assert {"_mm256_fmadd_ps", "vfmaq_f32", "__asm__"} <= {word for _, word in found}
    assert [(path, word) for path, word in found if path.parent != TEMPLATES / "simd"] == []
