import pytest

from tests.math.probe import ISA_NAMES, Probe


@pytest.fixture(scope="session", params=ISA_NAMES)
def probe(request, tmp_path_factory):
    return Probe.build(request.param, tmp_path_factory.mktemp(request.param))
