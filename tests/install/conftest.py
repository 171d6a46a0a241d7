"""The project as it is published, and the Pythons that it is installed on."""

import shutil
import subprocess
import sys

import pytest

from tests.install.tools import ROOT, new_environment, pip, run
from tests.tools import require

VERSIONS = ("3.11", "3.13")


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the project's current files, with some untracked junk as in a working copy."""
    require("git")
    folder = tmp_path_factory.mktemp("repository")
    ignored = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis", "__pycache__", "generated")
    shutil.copytree(ROOT, folder, ignore=ignored, dirs_exist_ok=True)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *step, cwd=folder)
    for junk in (
        "notes.txt",
        "generated/kernels/report.html",
        "autotune/__pycache__/cli.pyc",
        "env/pyvenv.cfg",
    ):
        (folder / junk).parent.mkdir(parents=True, exist_ok=True)
        (folder / junk).touch()
    return folder


@pytest.fixture(scope="session")
def distributions(repository, tmp_path_factory):
    """Each form in which pip can install the project. The wheel is built from the sdist."""
    out = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", out, repository, cwd=out)
    return {
        "wheel": next(out.glob("*.whl")),
        "sdist": next(out.glob("*.tar.gz")),
        "git": f"git+{repository.as_uri()}",
    }


@pytest.fixture(scope="session")
def pythons(tmp_path_factory):
    """Gives the interpreter of a version: the one on PATH, else conda-forge's."""

    def find(version):
        if version == "{}.{}".format(*sys.version_info):
            return sys.executable
        name = f"python{version}"
        # A version manager's shim may be on PATH and still refuse to run.
        if shutil.which(name) and not subprocess.run([name, "-V"], capture_output=True).returncode:
            return name
        folder = tmp_path_factory.getbasetemp() / name
        if not folder.exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"neither {name} nor micromamba is installed")
            run("micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", f"python={version}")
        return folder / "bin" / name

    return find


@pytest.fixture(scope="session", params=VERSIONS)
def environment(request, pythons, distributions, tmp_path_factory):
    """The bin/ of an environment with the project and what it needs, but no extra."""
    environment = new_environment(pythons(request.param), tmp_path_factory.mktemp("environment"))
    pip(environment, "install", "--no-compile", distributions["wheel"])
    return environment


@pytest.fixture(scope="session")
def clean_environments(pythons, tmp_path_factory):
    """An environment for each version of Python, without the project."""
    return [new_environment(pythons(version), tmp_path_factory.mktemp("clean")) for version in VERSIONS]
