"""From a fresh clone, a wheel or a git URL to a table, as the README says."""

import shutil
import subprocess
import sys

import pytest
from support.paths import REPOSITORY
from support.real_parts import program
from support.user_project import UserProject

UV = [sys.executable, "-m", "uv", "--system-certs", "--quiet"]
SMALL_MATRIX = "{repros: [repro/load_checkpoint.py], matrix: [{torch: 2.5.1}, {rocm: 6.4, gpu: gfx1}]}"


def install(folder, requirement):
    """Make a virtual environment, and return the folder of its programs."""
    subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*UV, "pip", "install", "--python", folder, requirement], check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Of the working tree, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("clone")
    git = program("git")
    names = subprocess.check_output([git, "ls-files", "-zco", "--exclude-standard"], cwd=REPOSITORY, text=True)
    for name in names.split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message", "everything"]):
        subprocess.run([git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def bare_nox(tmp_path_factory):
    """The command for a nox that has no repromatrix beside it."""
    programs = install(tmp_path_factory.mktemp("nox") / "venv", "nox")
    return [programs / "nox"]


def measure_cpu_cells(project, nox, backend, **variables):
    """Run the shipped matrix's CPU cells, check its table, and return each result's outcome and known issue."""
    output = project.call("-s", "matrix", "--", "--cells", "cpu", program=nox, expect=0, **variables).stdout
    assert "3 of 21 cells measured" in output

    report = project.report()
    stacks = [cell["observed"] for cell in report.cells.values() if cell["status"] == "ran"]
    assert [stack["torch"].partition("+")[0] for stack in stacks] == ["2.3.1", "2.5.1", "2.9.1"]
    assert {stack["backend"] for stack in stacks} == {backend}

    table = project.call("report", expect=0).stdout  # without what pip printed for nox
    assert "known fail" in table
    for line in table.splitlines():
        assert len(line) <= 80 or "://" in line

    return {(result["cell"], result["repro"]): (result["outcome"], result["known"]) for result in report.results}


@pytest.mark.usefixtures("engine")
def test_nox_alone_measures_three_real_versions_alike_with_and_without_docker(clone, bare_nox):
    project = UserProject(clone, REPROMATRIX_BACKEND="auto")
    with_docker = measure_cpu_cells(project, bare_nox, "docker")
    without_docker = measure_cpu_cells(project, bare_nox, "local", DOCKER_HOST=f"unix://{clone}/no-engine")
    assert with_docker == without_docker

    outcomes_of_one_bug = set()
    for (_, repro), (outcome, _) in without_docker.items():
        if "padding_row" in repro:
            outcomes_of_one_bug.add(outcome)
    assert len(outcomes_of_one_bug) == 2


def test_the_first_run_fits_a_screen_and_ends_with_the_table_and_the_next_command(clone):
    lines = UserProject(clone, CUDA_VISIBLE_DEVICES="").call("run", expect=0).stdout.splitlines()
    assert len(lines) <= 45
    assert lines[-1] == "Next: repromatrix explain"
    assert any(line.startswith("padding_row_nan.py") for line in lines[-20:])


def build_wheel(clone, folder):
    subprocess.run([*UV, "build", "--out-dir", folder, clone], check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_then_nox_gives_a_table_in_an_empty_folder(clone, bare_nox, tmp_path, origin):
    if origin == "wheel":
        programs = install(tmp_path / "venv", build_wheel(clone, tmp_path / "dist"))
        nox = [programs / "nox"]
    else:
        programs = install(tmp_path / "venv", f"git+{clone.as_uri()}")
        nox = bare_nox
    repromatrix = [programs / "repromatrix"]
    project = UserProject(tmp_path / "empty")

    project.call("init", program=repromatrix, expect=0)
    repros = [path.relative_to(clone) for path in clone.glob("repro/*.py")]
    for name in ("matrix.yaml", "known-issues.yaml", "images/base.Dockerfile", *repros):
        assert (project.folder / name).read_bytes() == (clone / name).read_bytes()
    assert '"repromatrix @ ' in (project.folder / "noxfile.py").read_text()

    project.write("matrix.yaml", SMALL_MATRIX)
    assert "kept  matrix.yaml" in project.call("init", program=repromatrix, expect=0).stdout
    assert "1 of 2 cells measured" in project.call("-s", "matrix", program=nox, expect=0).stdout
    assert "needs an AMD GPU" in (project.folder / "results" / "compatibility.md").read_text()
