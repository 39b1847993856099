import contextlib
import sys

import pytest
from support.real_parts import missing
from support.simulated.index import StandInIndex
from support.user_project import UserProject

from repromatrix.backends.docker.backend import connect
from repromatrix.backends.images import base_tag
from repromatrix.envs.pythons import RUNNING
from repromatrix.errors import CellUnavailable
from repromatrix.util.files import remove_tree


@pytest.fixture(autouse=True, scope="session")
def _linux():
    if sys.platform != "linux":
        missing("cells run only on Linux")


@pytest.fixture(scope="session")
def _shared_index(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    with contextlib.closing(StandInIndex()) as index:
        for version in ("2.3.1", "2.5.1", "2.6.0"):
            index.add_torch(version)
        yield {**index.environ, "REPROMATRIX_CACHE": str(cache)}
    remove_tree(cache)


@pytest.fixture
def project(tmp_path, _shared_index):
    """With simulated torch 2.3.1, 2.5.1 and 2.6.0, in a cache that the tests share."""
    return UserProject(tmp_path / "project", **_shared_index)


@pytest.fixture
def index():
    with contextlib.closing(StandInIndex()) as index:
        yield index


@pytest.fixture
def cold_project(tmp_path, index):
    """With `index`, which has no torch yet, and an empty cache."""
    yield UserProject(tmp_path / "project", **index.environ, REPROMATRIX_CACHE=str(tmp_path / "cache"))
    remove_tree(tmp_path / "cache")


@pytest.fixture
def real_project(tmp_path):
    """With the user's own index and cache, so real torch is downloaded once."""
    return UserProject(tmp_path / "project")


@pytest.fixture(scope="session")
def torch_python(tmp_path_factory):
    """A Python with the real torch 2.5.1 and pytest."""
    project = UserProject(tmp_path_factory.mktemp("torch"))
    shown = project.call("shell", "torch=2.5.1", "--torch", "2.5.1", "--", "python", "-c", WHERE_IS_TORCH)
    if shown.returncode:
        missing(f"torch 2.5.1 cannot be installed: {shown.stderr}")
    return shown.stdout.strip().partition("/lib/python")[0] + "/bin/python"


WHERE_IS_TORCH = "import importlib.util; print(importlib.util.find_spec('torch').origin)"


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    """A client of a real Docker engine that has the base image."""
    try:
        client = connect().client
    except CellUnavailable as error:
        missing(str(error))
    with contextlib.closing(client):
        if not client.images.list(filters={"reference": base_tag(RUNNING)}):
            built = UserProject(tmp_path_factory.mktemp("image")).call("images")
            if built.returncode:
                missing(f"the base image cannot be built: {built.stderr}")
        yield client


@pytest.fixture(params=["local", "docker"])
def backend(request):
    if request.param == "docker":
        request.getfixturevalue("engine")
    return request.param
