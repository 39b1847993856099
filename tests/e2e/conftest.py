"""Users' projects, and the real parts that end-to-end tests run on."""

import contextlib
import sys

import pytest
from support.real_parts import missing
from support.simulated.index import StandInIndex
from support.user_project import UserProject

from repromatrix.backends.docker.daemon import Daemon
from repromatrix.backends.images import base_tag
from repromatrix.envs.pythons import RUNNING
from repromatrix.errors import CellUnavailable
from repromatrix.util.files import remove_tree

WHERE_IS_TORCH = "import importlib.util; print(importlib.util.find_spec('torch').origin)"


@pytest.fixture(autouse=True, scope="session")
def _linux():
    if sys.platform != "linux":
        missing("these tests are for Linux; tests/portable is for every system")


@pytest.fixture(scope="session")
def _shared_index(tmp_path_factory):
    """The variables that point at an index with simulated torch, and at a cache that the tests share."""
    cache = tmp_path_factory.mktemp("cache")
    with contextlib.closing(StandInIndex()) as index:
        for version in ("2.3.1", "2.5.1", "2.6.0"):
            index.add_torch(version)
        yield {**index.environ, "REPROMATRIX_CACHE": str(cache)}
    remove_tree(cache)


@pytest.fixture
def project(tmp_path, _shared_index):
    """A project that can install simulated torch 2.3.1, 2.5.1 and 2.6.0, into a cache that the tests share."""
    return UserProject(tmp_path / "project", **_shared_index)


@pytest.fixture
def index():
    """A package index that has no torch yet."""
    with contextlib.closing(StandInIndex()) as index:
        yield index


@pytest.fixture
def cold_project(tmp_path, index):
    """A project that uses `index` and an empty cache."""
    cache = tmp_path / "cache"
    yield UserProject(tmp_path / "project", **index.environ, REPROMATRIX_CACHE=str(cache))
    remove_tree(cache)


@pytest.fixture
def real_project(tmp_path):
    """A project that uses the user's own index and cache, so that real torch is downloaded once."""
    return UserProject(tmp_path / "project")


@pytest.fixture(scope="session")
def torch_python(tmp_path_factory):
    """The path of a Python that has the real torch 2.5.1 and pytest."""
    project = UserProject(tmp_path_factory.mktemp("torch"))
    done = project.call("shell", "torch=2.5.1", "--torch", "2.5.1", "--", "python", "-c", WHERE_IS_TORCH)
    if done.returncode:
        missing(f"torch 2.5.1 cannot be installed: {done.stderr}")
    environment, _, _ = done.stdout.strip().partition("/lib/python")
    return f"{environment}/bin/python"


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    """A client of a real Docker daemon that has the base image."""
    try:
        client = Daemon().client
    except CellUnavailable as error:
        missing(str(error))
    with contextlib.closing(client):
        has_base_image = client.images.list(filters={"reference": base_tag(RUNNING)})
        if not has_base_image:
            done = UserProject(tmp_path_factory.mktemp("image")).call("images")
            if done.returncode:
                missing(f"the base image cannot be built: {done.stderr}")
        yield client


@pytest.fixture(params=["local", "docker"])
def backend(request):
    """The name of a backend that works here. A test that uses it runs once for each."""
    if request.param == "docker":
        request.getfixturevalue("engine")
    return request.param
