import pytest

from autotune.core.machine import ISAS, host
from tests.isa.toolchains import BASE_OF, needs_simde
from tests.math.probe import Probe

# A dot step changes no function, and SIMDe would show its own errors rather than those of AVX-512.
NAMES = [name for name in ISAS if name not in BASE_OF and not needs_simde(name)]
OWN = [name for name in NAMES if host().supports(ISAS[name])][-1]


@pytest.fixture(
    scope="session", params=[pytest.param(x, marks=[pytest.mark.isas] * (x != OWN)) for x in NAMES]
)
def probe(request, tmp_path_factory):
    return Probe.build(request.param, tmp_path_factory.mktemp(request.param))
