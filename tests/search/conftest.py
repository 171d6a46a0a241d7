import pytest

from tests.search.postgres import running_server


@pytest.fixture(scope="session")
def server():
    with running_server() as running:
        yield running


@pytest.fixture
def url(server):
    return server.empty_database()
