"""Creates Python environments apart from this checkout, and checks libraries in them."""

import os
import subprocess
from pathlib import Path

import numpy as np

from tests.graph.builder import Builder

ROOT = Path(__file__).parents[2]
PROGRAM = ROOT / "tests/library/program.c"

WORKLOAD = '[[kernel]]\nop = "matmul"\nm = 2\nn = 2\nk = 2\n'
_PRODUCT = """
import numpy as np, {} as k
a = np.array([[1, 2], [3, 4]], np.float32)
call = k.matmul.bind(a, a)
print(call.source, *call().ravel())
"""


def run(*command, cwd=None, status=0, **variables):
    """Returns the command's output, or its errors if `status` is not 0. The limit allows for a cold build."""
    ours = ("PYTHON", "MAKE", "VIRTUAL_ENV")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | variables
    environment = {name: str(value) for name, value in environment.items() if value is not None}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=1200)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def new_environment(python, folder):
    """Returns the new environment's bin/."""
    run(python, "-m", "venv", folder)
    return folder / "bin"


def pip(environment, *arguments):
    return run(environment / "python", "-m", "pip", "--disable-pip-version-check", *arguments)


def check_product(python, name, cwd):
    assert run(python, "-c", _PRODUCT.format(name), cwd=cwd) == "tuned 7.0 10.0 15.0 22.0\n"


def save_network(folder):
    """Writes net.onnx, with an input and the right output in net.npz."""
    b = Builder()
    b.output(b("Relu", b.conv(b.input(1, 8, 6, 6, name="x"), 8, 16, 3)))
    np.savez(folder / "net.npz", **b.feeds, y=b.expected()[0])
    return b.save(folder)
