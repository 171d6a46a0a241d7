import pytest

import autotune
from tests.release.tools import unpack


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The project as the first release left it. Do not change it."""
    return unpack(tmp_path_factory.mktemp("released"))


@pytest.fixture
def project(tmp_path):
    """A copy of that project, which a test may change."""
    return unpack(tmp_path / "project")


@pytest.fixture(scope="session")
def rewritten(released, library, tmp_path_factory):
    """A folder with new libraries of the project's workload and model, for this machine's best ISA.

    It waits for `library`, so that the objects which they share are compiled once.
    """
    out = tmp_path_factory.mktemp("rewritten")
    for source in ("kernels.toml", "net.onnx"):
        autotune.tune(released / source, out=out, budget=0, threads=1)
    return out
