"""The examples run as their own instructions say."""

import subprocess
import sys
from pathlib import Path

import autotune

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_blocks_workload_lists_every_call_that_its_program_makes(library, tmp_path):
    folder = autotune.tune(EXAMPLES / "block.toml", out=tmp_path, budget=0)
    *steps, result = subprocess.check_output(
        [sys.executable, EXAMPLES / "block.py", folder], text=True
    ).splitlines()
    assert [line.split()[0] for line in steps] == ["tuned"] * 5
    assert result.startswith("output (1, 28, 28, 32)") and "nan" not in result
