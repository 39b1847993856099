"""From a fresh clone, a wheel or a git URL to a table, as the README says."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.paths import REPOSITORY
from support.real_parts import program
from support.user_project import UserProject

UV = [sys.executable, "-m", "uv", "--system-certs", "--quiet"]


def install(folder, requirement):
    subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*UV, "pip", "install", "--python", folder, requirement], check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Of the working tree, so that what is not yet committed is tested too."""
    folder, git = tmp_path_factory.mktemp("clone"), program("git")
    listed = subprocess.check_output([git, "ls-files", "-zco", "--exclude-standard"], cwd=REPOSITORY, text=True)
    for name in filter(lambda name: (REPOSITORY / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, folder / name)
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-mx"]):
        subprocess.run([git, *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def bare_nox(tmp_path_factory):
    return [install(tmp_path_factory.mktemp("nox") / "venv", "nox") / "nox"]


def test_nox_alone_measures_three_real_versions_alike_with_and_without_docker(clone, bare_nox, engine):
    project = UserProject(clone, REPROMATRIX_BACKEND="auto")
    verdicts = {}
    for backend, environ in {"docker": {}, "local": {"DOCKER_HOST": f"unix://{clone}/no-engine"}}.items():
        table = project.call("-s", "matrix", "--", "--cells", "cpu", program=bare_nox, expect=0, **environ).stdout
        report = project.report()
        ran = [cell["observed"] for cell in report.cells.values() if cell["status"] == "ran"]
        assert [(one["torch"][:5], one["backend"]) for one in ran] == [
            (v, backend) for v in ("2.3.1", "2.5.1", "2.9.1")
        ]
        assert "3 of 19 cells measured" in table
        table = project.call("report", expect=0).stdout  # without what pip printed for nox
        assert "known fail" in table and max(len(line) for line in table.splitlines() if "://" not in line) <= 80
        verdicts[backend] = {(one["cell"], one["repro"]): (one["outcome"], one["known"]) for one in report.results}
    assert verdicts["docker"] == verdicts["local"]
    assert len({outcome for (_, repro), (outcome, _) in verdicts["local"].items() if "padding_row" in repro}) == 2


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_then_nox_in_an_empty_folder(clone, bare_nox, tmp_path, source):
    requirement = f"git+{clone.as_uri()}"
    if source == "wheel":
        subprocess.run([*UV, "build", "--out-dir", tmp_path / "dist", clone], check=True)
        (requirement,) = tmp_path.glob("dist/*.whl")
    programs = install(tmp_path / "venv", requirement)
    project = UserProject(tmp_path / "empty")
    project.call("init", program=[programs / "repromatrix"], expect=0)
    for name in (
        "matrix.yaml",
        "known-issues.yaml",
        "conftest.py",
        *Path("repro").glob("*.py"),
        "images/base.Dockerfile",
    ):
        assert (project.folder / name).read_bytes() == (clone / name).read_bytes()
    assert '"repromatrix @ ' in (project.folder / "noxfile.py").read_text()
    project.write(
        "matrix.yaml", "{repros: [repro/load_checkpoint.py], matrix: [{torch: 2.5.1}, {rocm: 6.4, gpu: gfx1}]}"
    )
    assert "kept  matrix.yaml" in project.call("init", program=[programs / "repromatrix"], expect=0).stdout
    nox = bare_nox if source == "git" else [programs / "nox"]
    assert "1 of 2 cells measured" in project.call("-s", "matrix", program=nox, expect=0).stdout
    assert "needs an AMD GPU" in (project.folder / "results" / "compatibility.md").read_text()
