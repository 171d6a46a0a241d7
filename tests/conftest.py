"""One library and one cache of objects for the whole run, and the rules for skipping."""

import os

import filelock
import pytest
from hypothesis import HealthCheck, settings

import autotune
from autotune.codegen import Compiler
from autotune.core.machine import host
from autotune.measure.builds import Builds
from autotune.measure.harness import Harness
from tests.cases import PROBLEMS
from tests.tools import write

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Objects last from run to run, but stay out of the user's own cache.
    os.environ.setdefault("AUTOTUNE_CACHE", str(config.rootpath / ".pytest_cache" / "objects"))


def pytest_collection_modifyitems(config, items):
    """A skip says that something could be installed, so a test that does not apply here is no skip."""
    left_out = {item for item in items if not all(mark.args[0] for mark in item.iter_markers("only_if"))}
    config.hook.pytest_deselected(items=[*left_out])
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[-1]}; in CI nothing may be skipped"
    return report


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The folder of a library without winners, for one and two threads. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared" / "kernels"
    folder.parent.mkdir(exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        return folder if folder.exists() else write(folder, problems=PROBLEMS)


@pytest.fixture(scope="session")
def _module(library):
    return autotune.load(library)


@pytest.fixture
def k(_module):
    """That library, imported, and on two threads where there are two cores."""
    _module.set_num_threads(2)
    return _module


@pytest.fixture(scope="session")
def builds(library):
    """Waits for the library, whose objects it shares, so that workers do not compile them twice."""
    return Builds(Compiler.find(), host().isas[-1])


@pytest.fixture(scope="session")
def core(builds):
    return Harness(builds.core(host().caches))
