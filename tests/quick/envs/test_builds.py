"""When a local project is built again. A stand-in for uv packs whatever the project's list names."""

import contextlib
import sys
import threading
from pathlib import Path

import pytest

from repromatrix.envs.cache import Cache
from repromatrix.envs.installs import read_installs
from repromatrix.envs.layers import Layers
from repromatrix.errors import CellError
from repromatrix.util.files import remove_tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cells run only on Linux")

FILES = {"pyproject.toml": "", "list": "code.py", "code.py": "1", "more.py": "2", "test_it.py": "3"}


class StandInUv:
    index_identity = ""

    def __init__(self, folder):
        self.cache = Cache(folder, threading.Event())
        self.builds = 0

    def run(self, doing, *arguments, environ):
        *_, output, source = map(Path, arguments)
        self.builds += 1
        packed = [(source / name).read_text() for name in (source / "list").read_text().split()]
        (output / "mine.whl").write_text("".join(packed))


@pytest.fixture
def uv(tmp_path):
    yield StandInUv(tmp_path / "cache")
    remove_tree(tmp_path / "cache")


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def project_in(root):
    (project,) = read_installs(["."], root, []).projects
    return project


def built(uv, project, torch="2.5.1"):
    with contextlib.ExitStack() as held:
        layers = Layers(uv, None, held, "3.11", python="python", packages={"torch": torch}, pinned=[])
        return layers._wheel(project, say=print).read_text()


@pytest.mark.parametrize(
    ("file", "text", "wheel", "builds"),
    [
        ("test_it.py", "4", "1", 1),
        ("code.py", "4", "4", 2),
        ("list", "code.py more.py", "12", 2),
        ("new.py", "4", "1", 2),
    ],
)
def test_only_a_change_that_the_build_could_see_causes_another(uv, root, file, text, wheel, builds):
    built(uv, project_in(root))
    (root / file).write_text(text)
    assert built(uv, project_in(root)) == wheel
    assert uv.builds == builds


def test_a_test_that_is_packed_is_never_stale(uv, root):
    built(uv, project_in(root))
    (root / "list").write_text("test_it.py")
    built(uv, project_in(root))
    (root / "test_it.py").write_text("4")
    assert built(uv, project_in(root)) == "4"


def test_it_is_built_once_for_each_torch(uv, root):
    for torch in ("2.5.1", "2.9.1", "2.5.1", "2.9.1"):
        built(uv, project_in(root), torch)
    assert uv.builds == 2


def test_an_edit_during_the_run_is_not_kept_as_the_earlier_code(uv, root):
    project = project_in(root)
    assert project.digest
    (root / "code.py").write_text("4")
    with pytest.raises(CellError, match=r"code\.py changed while"):
        built(uv, project)
    (root / "code.py").write_text("1")
    assert built(uv, project_in(root)) == "1"
