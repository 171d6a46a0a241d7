"""The suite's own rules for skipping."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

def test_passes(): pass

def test_lacks_a_tool(): pytest.skip("no such tool")

@pytest.mark.only_if(False, reason="another CPU")
def test_does_not_apply(): assert False
"""


@pytest.mark.parametrize(
    ("ci", "summary"),
    [("", "1 passed, 2 skipped, 1 deselected"), ("true", "1 failed, 1 passed, 1 deselected, 1 error")],
)
def test_a_skip_fails_in_ci_alone(tmp_path, pytestconfig, ci, summary):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_none.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    options = "-q", "-rsf", "-o", "markers=only_if", "--continue-on-collection-errors"
    environment = os.environ | {"CI": ci, "PYTHONPATH": str(pytestconfig.rootpath)}
    command = [sys.executable, "-m", "pytest", *options]
    said = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert summary in said and "no such tool" in said and "no_such_module" in said
