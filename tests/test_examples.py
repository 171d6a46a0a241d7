"""The examples run as their own instructions say."""

import subprocess
import sys
from pathlib import Path

import pytest

import autotune
from autotune.codegen import Compiler
from autotune.measure import ProcessRunner
from autotune.workload import problem_from_entry
from tests.tools import target

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_blocks_workload_lists_every_call_that_its_program_makes(library, tmp_path):
    folder = autotune.tune(EXAMPLES / "block.toml", out=tmp_path, budget=0)
    *steps, result = subprocess.check_output(
        [sys.executable, EXAMPLES / "block.py", folder], text=True
    ).splitlines()
    assert [line.split()[0] for line in steps] == ["tuned"] * 5
    assert result.startswith("output (1, 28, 28, 32)") and "nan" not in result


# After n steps at rate 1/4, the centre holds the chance that a random walk is back: C(n, n/2)² / 4ⁿ.
@pytest.mark.parametrize(
    ("name", "printed"), [("rmsnorm", "mean square 1.000"), ("stencil", "total 1000.0, peak 6.33")]
)
def test_an_op_of_ones_own_is_verified_and_runs(library, tmp_path, name, printed):
    folder = autotune.tune(EXAMPLES / f"{name}.toml", out=tmp_path, budget=0)
    assert printed in subprocess.check_output([sys.executable, EXAMPLES / f"{name}.py", folder], text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "entry",
    [
        {"op": "rmsnorm.py:RMSNorm", "rows": 5, "columns": 3},
        {"op": "rmsnorm.py:RMSNorm", "rows": 11, "columns": 141},
        {"op": "stencil.py:Diffuse", "height": 3, "width": 3, "rate": 0.2},
        {"op": "stencil.py:Diffuse", "height": 29, "width": 37, "rate": 0.2},
    ],
)
def test_every_variant_of_those_ops_is_right_on_ragged_shapes(library, entry):
    problem = problem_from_entry(entry, EXAMPLES)
    with ProcessRunner(Compiler.find(), target().isa) as runner:
        for variant in problem.space(target(2)):
            assert runner.verify(problem, 2, variant) is None, variant


def test_the_readme_shows_the_embeddings_example_as_it_is():
    code = (EXAMPLES / "embeddings.py").read_text().rpartition('"""\n\n')[2]
    assert code in (EXAMPLES.parent / "README.md").read_text()


@pytest.mark.exhaustive
def test_the_embeddings_tell_a_paraphrase_from_another_topic(tmp_path):
    """It downloads the model, and needs the packages that the example names."""
    printed = subprocess.check_output([sys.executable, EXAMPLES / "embeddings.py"], cwd=tmp_path, text=True)
    same, paraphrase, other = map(float, printed.splitlines()[-1].strip("[]").split())
    assert same == 1 and paraphrase > 0.5 and other < 0.2
