"""torch's companions follow it, on a simulated index whose wheels require what the real ones do."""

import contextlib
import threading
import venv
from datetime import date, timedelta

import pytest
from support.simulated.index import StandInIndex, wheel
from support.user_project import UserProject

from repromatrix.envs.base import Environments
from repromatrix.envs.cache import Cache
from repromatrix.envs.companions import NoCompanion
from repromatrix.envs.packages import installed_in
from repromatrix.envs.pythons import RUNNING
from repromatrix.envs.uv import Uv
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.settings import Settings
from repromatrix.util.files import remove_tree

TODAY = f"dev{date.today():%Y%m%d}"
YESTERDAY = f"dev{date.today() - timedelta(days=1):%Y%m%d}"
NO_SUCH_PYTHON = "3.99"
SHOWS_VERSIONS = "import torchvision, torchaudio\nraise KeyError(torchvision.__version__, torchaudio.__version__)\n"


def add_releases(index):
    for tag in (None, "cpu", "cu118", "rocm6.2"):
        index.add_torch("2.5.1", tag=tag)
        index.add("torchvision", "0.20.1", requires=["torch==2.5.1"], tag=tag)
        index.add("torchaudio", "2.5.1", requires=["torch==2.5.1"], tag=tag)
        index.add("torchaudio", "2.11.0", tag=tag)
    for tag in (None, "rocm7.2"):
        index.add_torch("2.14.1", tag=tag)
        index.add("torchvision", "0.29.1", requires=["torch>=2.14"], tag=tag)
    index.add("torchaudio", "2.11.0", tag="rocm7.2")
    index.add("torchaudio", "2.11.1", requires=["torch>=2.11"])
    index.add("torchvision", "0.29.2", requires=["torch>=2.14"])
    index.add_torch("2.6.0", tag="cpu")
    index.add_torch("2.6.0")
    for tag in (None, "cpu"):
        index.add("torchvision", "0.21.0", requires=["torch==2.6.0"], tag=tag, python=NO_SUCH_PYTHON)
    index.add("torchtext", "0.18.0", requires=["torch>=2.3.0"])
    for version in ("0.1.1", "1.0.0"):
        index.add("torchcodec", version)
    index.add("timm", "1.0", requires=["torch", "torchvision"])
    index.add("speech", "1.0", requires=["torchaudio"])


def add_nightlies(index):
    """Today's torch has no torchvision yet, and torchaudio's nightlies ended long ago."""
    nightly = {"tag": "cpu", "channel": "whl/nightly"}
    index.add_torch(f"2.17.0.{YESTERDAY}", **nightly)
    index.add_torch(f"2.17.0.{TODAY}", **nightly)
    index.add("torchvision", f"0.32.0.{YESTERDAY}", requires=[f"torch==2.17.0.{YESTERDAY}"], **nightly)
    index.add("torchaudio", "2.11.0.dev20250101", **nightly)


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    """The variables that point at the index, and at a cache that these tests share."""
    cache = tmp_path_factory.mktemp("cache")
    with contextlib.closing(StandInIndex()) as index:
        add_releases(index)
        add_nightlies(index)
        yield {**index.environ, "REPROMATRIX_CACHE": str(cache), "REPROMATRIX_TORCH_INDEX": f"{index.url}/whl"}
    remove_tree(cache)


@pytest.fixture
def project(tmp_path, variables):
    return UserProject(tmp_path / "project", **variables)


@pytest.fixture
def build(variables, monkeypatch, tmp_path):
    """A function that builds a cell's environment, which needs no GPU, and returns its packages and warnings."""
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Environments, "_warm_up", lambda *_: None)  # nothing is imported here

    def build(declared, install, torch_index=variables["REPROMATRIX_TORCH_INDEX"]):
        uv = Uv(Cache(tmp_path / "cache", threading.Event()))
        environments = Environments(uv, Settings(torch_index=torch_index), lambda cell: install)
        with environments.use(make_cell(declared), RUNNING, print) as environment:
            return installed_in(environment.folder), environment.warnings

    yield build
    remove_tree(tmp_path / "cache")


@pytest.mark.parametrize(
    ("declared", "install", "torchvision", "torchaudio"),
    [
        ({"torch": "2.5.1", "cuda": "11.8"}, ["torchvision", "torchaudio"], "0.20.1+cu118", "2.5.1+cu118"),
        (
            {"torch": "2.5.1", "cuda": "12.4"},
            ["timm", "torchaudio==2.*"],
            "0.20.1",
            "2.5.1",
        ),  # all from the default index
        ({"torch": "2.14.1", "rocm": "7.2"}, ["timm", "speech"], "0.29.1+rocm7.2", "2.11.0+rocm7.2"),
        (
            {"torch": "2.5.1", "rocm": "6.2", "packages.torchvision": "0.20"},
            ["speech"],
            "0.20.1+rocm6.2",
            "2.5.1+rocm6.2",
        ),
    ],
)
def test_companions_follow_in_release_and_build(build, declared, install, torchvision, torchaudio):
    packages, warnings = build(declared, install)
    assert (packages["torchvision"], packages["torchaudio"]) == (torchvision, torchaudio)
    assert warnings == []


def test_a_nightly_is_the_newest_that_has_its_companions(build):
    packages, [warning] = build({"torch": "nightly"}, ["timm", "speech"])
    assert packages["torch"] == f"2.17.0.{YESTERDAY}+cpu"
    assert packages["torchvision"] == f"0.32.0.{YESTERDAY}+cpu"
    assert packages["torchaudio"] == "2.11.0+cpu"
    assert warning.startswith("an older nightly is used")


def test_a_transitive_companion_follows_without_the_torch_index(build):
    packages, _ = build({"torch": "2.5.1"}, ["speech"], torch_index=None)
    assert packages["torchaudio"] == "2.5.1"


def test_a_pin_is_honoured_in_the_cells_build_and_warned_of(build):
    packages, warnings = build({"torch": "2.5.1"}, ["torchaudio==2.11.0"])
    assert packages["torchaudio"] == "2.11.0+cpu"
    assert warnings == ["torchaudio is pinned to 2.11.0, which was not made for torch 2.5.1+cpu"]


def test_a_companion_that_may_do_without_its_build_gets_a_warning(build):
    packages, [warning] = build({"torch": "2.5.1", "rocm": "6.2"}, ["torchcodec"])
    assert packages["torchcodec"] == "0.1.1"
    assert warning.startswith("torchcodec is the default index's build")


def test_another_build_of_a_companion_is_not_kept_once_the_right_one_appears(cold_project, index):
    index.add_torch("2.5.1", tag="cpu")
    index.add("torchcodec", "0.1.1")
    index.add("torchao", "0.7.0")
    cold_project.environ["REPROMATRIX_TORCH_INDEX"] = f"{index.url}/whl"
    cold_project.write("matrix.yaml", "{install: [torchcodec], matrix: {torch: 2.5.1}}")
    shows = "import torchcodec, torchao\nraise KeyError(torchcodec.__version__, torchao.__version__)"
    cold_project.write("repro/block.py", f'# /// script\n# dependencies = ["torchao"]\n# ///\n{shows}')

    def versions():
        return cold_project.run(expect=1).by_name("message")["block.py"]

    assert versions() == "KeyError: ('0.1.1', '0.7.0')"
    index.add("torchao", "0.7.0", tag="cpu")
    assert versions() == "KeyError: ('0.1.1', '0.7.0+cpu')"
    index.add("torchcodec", "0.1.1", tag="cpu")
    assert versions() == "KeyError: ('0.1.1+cpu', '0.7.0+cpu')"


@pytest.mark.parametrize(
    ("install", "options", "reason"),
    [
        ("timm", {}, "the torch index has no cpu build of torchvision==0.21.* for Python"),  # only 0.2.0 resolves
        ("timm", {"torch_index": None}, "the default index has no torchvision==0.21.* for Python"),
        ("torchtext", {}, "no release of torchtext was made for it"),
    ],
)
def test_a_torch_without_the_companion_says_so(build, install, options, reason):
    with pytest.raises(NoCompanion) as raised:
        build({"torch": "2.6.0"}, [install], **options)
    assert reason in str(raised.value)


def test_they_follow_from_a_project_and_from_a_scripts_block(project):
    mine = wheel("mine", "1.0", {}, requires=["timm", 'torchaudio==2.11.0; extra == "unused"'])
    (project.folder / mine.file_name).write_bytes(mine.data)
    project.write("matrix.yaml", f"{{install: [./{mine.file_name}], matrix: {{torch: [2.5.1, 2.6.0]}}}}")
    project.write("repro/block.py", f'# /// script\n# dependencies = ["torchaudio"]\n# ///\n{SHOWS_VERSIONS}')
    project.write("repro/lacks.py", '# /// script\n# dependencies = ["torchtext"]\n# ///\n')
    report = project.run(expect=1)
    assert report.outcomes() == {"block.py": "fail", "lacks.py": "error"}
    messages = report.by_name("message")
    assert messages["block.py"] == "KeyError: ('0.20.1+cpu', '2.5.1+cpu')"
    assert messages["lacks.py"].startswith("torch 2.5.1+cpu has no torchtext")
    without = report.cells["torch2.6.0-cpu"]
    assert without["status"] == "not-run"
    assert without["reason"].startswith("torch 2.6.0+cpu has no torchvision")


def test_they_follow_the_torch_of_an_interpreter(project, tmp_path):
    venv.create(tmp_path / "site")
    [site_packages] = tmp_path.glob("site/lib/*/site-packages")
    (site_packages / "torch.py").write_text("__version__ = '2.5.1+cpu'")
    dist_info = site_packages / "torch-2.5.1+cpu.dist-info"
    dist_info.mkdir()
    (dist_info / "METADATA").write_text("Name: torch\nVersion: 2.5.1+cpu\n")
    project.write("matrix.yaml", f"{{install: [timm, speech], matrix: {{interpreter: {tmp_path}/site/bin/python}}}}")
    project.write("repro/versions.py", SHOWS_VERSIONS)
    assert project.run(expect=1).by_name("message") == {"versions.py": "KeyError: ('0.20.1+cpu', '2.5.1+cpu')"}


def test_the_real_torchaudio_follows_the_real_torch(real_project):
    real_project.write(
        "repro/uses.py",
        """\
        # /// script
        # dependencies = ["torchaudio"]
        # ///
        import torch, torchaudio
        import torch.utils.cpp_extension  # it needs setuptools, and torch.compile needs it
        assert torchaudio.functional.resample(torch.ones(100), 2, 1).shape == (50,)
        """,
    )
    assert real_project.run("--torch", "2.5.1", expect=0).outcomes() == {"uses.py": "pass"}
