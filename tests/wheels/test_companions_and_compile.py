"""The real torchvision, torchaudio and torch.compile, on each shipped CPU cell."""

import docker
import pytest
from support.real_parts import program
from support.user_project import UserProject

from repromatrix.backends.images import base_tag
from repromatrix.envs.pythons import RUNNING

COMPANIONS = {"2.3.1": ("0.18.1", "2.3.1"), "2.5.1": ("0.20.1", "2.5.1"), "2.9.1": ("0.24.1", "2.9.1")}
TORCHES = ",".join(COMPANIONS)

# Each calls an operator of the companion's own compiled library.
USES_COMPANIONS = """\
import torch, torchaudio, torchvision
boxes = torch.tensor([[0, 0, 2, 2.0], [0, 0, 2, 2], [5, 5, 6, 6]])
assert torchvision.ops.nms(boxes, torch.tensor([1, 0.5, 0.2]), 0.5).tolist() == [0, 2]
emissions = torch.tensor([[[0.1, 0.9], [0.9, 0.1]]]).log()
path, _ = torchaudio.functional.forced_align(emissions, torch.tensor([[1]]))
assert path.tolist() == [[1, 0]]
"""
COMPILES = """\
import torch
def function(x): return (x.sin() + 1).sum()
x = torch.arange(64.0)
torch.testing.assert_close(torch.compile(function)(x), function(x))
"""


@pytest.fixture
def project(tmp_path):
    return UserProject(tmp_path / "project", REPROMATRIX_TIMEOUT="600")


@pytest.fixture(scope="module")
def _base_image(tmp_path_factory):
    program("docker")
    UserProject(tmp_path_factory.mktemp("image")).call("images", expect=0)


def outcomes(report):
    return [result["outcome"] for result in report.results]


def test_companions_come_by_install_and_by_another_package(project):
    project.write("matrix.yaml", f"{{install: [timm, torchaudio], matrix: {{torch: [{TORCHES}]}}}}")
    project.write("repro/uses.py", USES_COMPANIONS)
    report = project.run(expect=0)
    assert outcomes(report) == ["pass"] * 3
    for torch, expected in COMPANIONS.items():
        packages = report.cells[f"torch{torch}-cpu"]["observed"]["packages"]
        assert (packages["torchvision"], packages["torchaudio"]) == expected


def test_companions_come_by_a_project(project):
    pyproject = '[project]\nname = "mine"\nversion = "1"\ndependencies = ["torchvision", "torchaudio"]'
    project.write("library/pyproject.toml", pyproject)
    project.write("matrix.yaml", f"{{install: [./library], matrix: {{torch: [{TORCHES}]}}}}")
    project.write("repro/uses.py", USES_COMPANIONS)
    assert outcomes(project.run(expect=0)) == ["pass"] * 3


def test_companions_come_by_a_scripts_block(project):
    block = '# /// script\n# dependencies = ["torchvision", "torchaudio"]\n# ///\n'
    project.write("repro/uses.py", block + USES_COMPANIONS)
    assert outcomes(project.run("--torch", TORCHES, expect=0)) == ["pass"] * 3


@pytest.mark.parametrize("backend", ["local", "docker"])
def test_torch_compile_works(project, backend, request):
    if backend == "docker":
        request.getfixturevalue("_base_image")
    project.write("repro/compiles.py", COMPILES)
    assert outcomes(project.run("--torch", TORCHES, "--backend", backend, expect=0)) == ["pass"] * 3


@pytest.mark.usefixtures("_base_image")
@pytest.mark.parametrize(
    ("removed", "advice"),
    [
        ("/usr/bin/g++", "Install g++"),
        ("$(find /usr -name Python.h)", "Install Python's headers"),
    ],
)
def test_what_an_image_lacks_is_not_torchs_failure(project, removed, advice):
    project.write("lacking.Dockerfile", f"FROM {base_tag(RUNNING)}\nRUN rm {removed}")
    project.write("matrix.yaml", f"matrix: {{image: lacking.Dockerfile, torch: [{TORCHES}]}}")
    project.write("repro/compiles.py", COMPILES)
    report = project.run("--backend", "docker")
    client = docker.from_env()
    for image in {cell["observed"]["image"] for cell in report.cells.values()}:
        client.images.remove(image, force=True)
    client.close()
    assert outcomes(report) == ["error"] * 3
    assert all(advice in result["message"] for result in report.results)
