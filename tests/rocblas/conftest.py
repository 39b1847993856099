"""Each test runs on every release of ROCm. The cards are simulated, so no result of these may be published."""

import contextlib

import pytest
from rocblas.debian import RELEASES, unpacked
from rocblas.machine import Machine, System
from support.simulated.index import StandInIndex

from repromatrix.util.files import remove_tree


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: f"rocm{release.rocm}")
def release(request):
    return request.param


@pytest.fixture(scope="session")
def system(release, pytestconfig, tmp_path_factory):
    root = unpacked(release, pytestconfig.cache.mkdir("debian-rocm"))
    return System(root, etc=tmp_path_factory.mktemp("etc"))


@pytest.fixture(scope="session")
def index():
    """Where cells get pytest."""
    with contextlib.closing(StandInIndex()) as index:
        yield index


@pytest.fixture
def machine_with(system, index, tmp_path):
    """A function that takes cards, and returns a machine that has them."""
    folder = tmp_path / "machine"
    yield lambda *cards: Machine(folder, system, cards, **index.environ)
    remove_tree(folder)
