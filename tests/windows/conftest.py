"""Wine is set up once, in pytest's cache. `pytest --cache-clear` removes it."""

import pytest
from windows.wine import Wine


@pytest.fixture(scope="session")
def wine(pytestconfig):
    with Wine(pytestconfig.cache.mkdir("wine")).running() as wine:
        yield wine


@pytest.fixture
def project(wine):
    return wine.project("my prójéct")
