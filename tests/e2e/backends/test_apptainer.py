"""Cells in real Apptainer, with simulated torch."""

import socket
from pathlib import Path

import pytest
from support.image_registry import registry_of
from support.killed_cells import assert_clean_removes_a_killed_cells_scratch
from support.mixed_repros import OUTCOMES, verdicts, write_mixed_repros
from support.real_parts import program
from support.user_project import UserProject, eventually, new_marker, processes_with

from repromatrix.backends.images import base_tag
from repromatrix.envs.pythons import RUNNING

CONFINED = """
    import os, pathlib, socket, pytest, torch

    @pytest.mark.parametrize("folder", ["{project}", torch.__file__, "/usr/bin"], ids=["project", "cache", "image"])
    def test_read_only(folder):
        assert os.statvfs(folder).f_flag & os.ST_RDONLY

    def test_nothing_else_of_the_host():
        assert not os.path.exists("{outside}")
        assert not {{"LEAKED", "INJECTED"}} & set(os.environ)

    def test_mount():
        pathlib.Path("/data/written").write_text(os.environ["PASSED"])

    def test_own_loopback_and_room():
        with socket.create_server((socket.gethostname(), 0)) as server:
            socket.create_connection(("localhost", server.getsockname()[1])).close()
        for folder in ("/tmp", "/dev/shm", "."):
            assert os.statvfs(folder).f_blocks * os.statvfs(folder).f_frsize > 2**27

    def test_reaches_the_host():
        socket.create_connection(("127.0.0.1", {port}), 5).close()
"""
LINGERS = """
    import subprocess, time
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    open("/tmp/started", "w").close()
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def sif(tmp_path_factory, engine, _shared_index):
    """The path of the base image's SIF file, made from Docker's image into the shared cache."""
    program("apptainer")
    project = UserProject(tmp_path_factory.mktemp("sif"), **_shared_index)
    options = ["--torch", "2.5.1", "--backend", "apptainer"]
    print_the_image = ["sh", "-c", 'echo "$APPTAINER_CONTAINER"']
    done = project.call("shell", "torch=2.5.1", *options, "--", *print_the_image, expect=0)
    return Path(done.stdout.strip())


@pytest.fixture
def no_docker(project, tmp_path):
    project.environ["DOCKER_HOST"] = f"unix://{tmp_path}/absent.socket"
    project.environ["REPROMATRIX_BACKEND"] = "apptainer"


def test_verdicts_in_apptainer_equal_the_local_ones(project, sif, engine):
    write_mixed_repros(project)
    project.write("matrix.yaml", "timeout: 2\nmatrix: {torch: 2.3.1}")

    local = project.run(expect=1)
    contained = project.run("--backend", "apptainer", expect=1)

    assert verdicts(contained) == verdicts(local)
    assert set(contained.outcomes().values()) == OUTCOMES
    observed = contained.cell["observed"]
    assert observed["backend"] == "apptainer"
    assert observed["image"] == engine.images.get(base_tag(RUNNING)).id


def test_a_cell_reaches_only_what_it_is_given(project, sif, no_docker, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    mounted = tmp_path / 'da,ta "x"'
    mounted.mkdir()
    project.write("matrix.yaml", f"passenv: [PASSED]\nmounts: ['{mounted}:/data:rw']\nmatrix: {{torch: 2.5.1}}")
    project.environ.update(PASSED="$(yes)", LEAKED="1", APPTAINERENV_INJECTED="1", APPTAINER_BIND=str(outside))

    with socket.create_server(("127.0.0.1", 0)) as server:
        _, port = server.getsockname()
        project.write("repro/test_confined.py", CONFINED.format(project=project.folder, outside=outside, port=port))
        without_network = project.run(expect=1).outcomes()
        project.run("repro/test_confined.py::test_reaches_the_host", expect=0, REPROMATRIX_NETWORK="true")

    assert without_network.pop("test_reaches_the_host") == "fail"
    assert list(without_network.values()) == ["pass"] * 6
    assert (mounted / "written").read_text() == "$(yes)"


def test_a_cells_library_path_keeps_the_folder_of_the_hosts_driver(project, sif, no_docker):
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, env: {LD_LIBRARY_PATH: [/opt/lib, null]}}")
    project.write("repro/shows.py", "import os\nraise KeyError(os.environ['LD_LIBRARY_PATH'])")
    messages = {result["message"] for result in project.run(expect=1).results}
    assert messages == {"KeyError: '/opt/lib:/.singularity.d/libs'", "KeyError: '/.singularity.d/libs'"}


def test_no_process_or_folder_is_left_after_kill_9(project, sif, no_docker, tmp_path):
    marker = new_marker()
    tmpdir = tmp_path / marker
    tmpdir.mkdir()
    project.write("matrix.yaml", f"matrix: {{torch: 2.5.1, env: {{MARKER: {marker}}}}}")
    project.write("repro/lingers.py", LINGERS)

    with project.start("run", TMPDIR=str(tmpdir)) as process:
        has_started = eventually(lambda: any(tmpdir.glob("*/tmp/started")), 60)
        process.kill()

    def nothing_is_left():
        return not processes_with(marker) and not any(tmpdir.iterdir())

    assert has_started
    assert eventually(nothing_is_left, 15)


def test_clean_removes_the_scratch_of_a_container_that_was_killed_whole(project, sif, no_docker, tmp_path):
    assert_clean_removes_a_killed_cells_scratch(project, tmp_path, "run")


def test_without_docker_a_sif_file_runs_and_other_images_say_why_not(project, sif, no_docker):
    project.write("repro/prints.py", "import torch\nprint(torch.__version__)")
    project.write("text.sif", "not an image")
    project.write("steps.Dockerfile", "FROM example.invalid/base\nRUN true")
    project.write(
        "matrix.yaml",
        """
        matrix:
          - {name: file, torch: 2.5.1, image: "${IMAGES}/image.sif"}
          - {name: absent, image: absent.sif}
          - {name: text, image: text.sif}
          - {name: tag, image: "example.invalid/torch:1"}
          - {name: steps, image: steps.Dockerfile}
        """,
    )
    project.environ["IMAGES"] = str(sif.parent)

    report = project.run(expect=1)

    assert report.outcomes() == {"prints.py": "pass"}
    statuses = {cell["id"]: (cell["status"], cell["reason"]) for cell in report.cells.values()}
    assert statuses == {
        "file": ("ran", None),
        "absent": ("not-run", "there is no file absent.sif"),
        "text": ("error", "text.sif is not a SIF file"),
        "tag": ("not-run", "this host lacks example.invalid/torch:1, and `pull` is never"),
        "steps": ("not-run", "building steps.Dockerfile needs a Docker engine. Build it elsewhere, and name a .sif"),
    }
    project.run("--cells", "file", "--backend", "auto", expect=0)


def test_a_tag_is_pulled_once_and_then_needs_no_registry(project, sif, engine, no_docker):
    project.write("repro/passes.py", "print(1)")
    base_image = engine.images.get(base_tag(RUNNING))
    with registry_of(base_image) as address:
        project.write("matrix.yaml", f"matrix: {{image: '{address}/base:1'}}")
        pulled = project.run("--backend", "auto", expect=0, REPROMATRIX_PULL="missing", APPTAINER_NOHTTPS="true")
    assert pulled.cell["observed"]["backend"] == "apptainer"

    from_the_cache = project.run(expect=0)
    assert from_the_cache.cell["stack"] == pulled.cell["stack"]
