import shutil

import pytest

import autotune
from autotune.codegen import Compiler, checksums
from autotune.codegen.objects import cache_folder
from autotune.core.machine import host
from autotune.measure.builds import Builds
from autotune.ops import Function
from tests.mishaps.runs import WORKLOAD, Place
from tests.tools import target


@pytest.fixture(scope="session")
def warm_cache(library, tmp_path_factory):
    """A copy of what the workload's default needs. Any other candidate has yet to be compiled."""
    folder = tmp_path_factory.mktemp("warm")
    (folder / "small.toml").write_text(WORKLOAD)
    used, problem = {}, Function("relu", (1000,))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checksums, "_checked", used)
        autotune.tune(folder / "small.toml", out=folder, budget=0, threads=1)
        builds = Builds(Compiler.find(), host().isas[-1])
        builds.core(host().caches)
        builds.probes()
        builds.candidate(problem, 1, problem.default(target()))
    own = next(iter(used)).parent
    copy = folder / "cache" / own.relative_to(cache_folder())
    copy.mkdir(parents=True)
    for path in {*used, *own.glob("*.h"), *own.glob("*.gch")}:
        for file in own.glob(f"{path.name}*"):
            shutil.copy2(file, copy)
    return copy.parent


@pytest.fixture
def place(tmp_path, warm_cache):
    place = Place(tmp_path, warm_cache)
    yield place
    for run in place.runs:
        run.end()
    shutil.rmtree(place.cache, ignore_errors=True)
