"""Cells in real Apptainer, with simulated torch."""

import contextlib
import hashlib
import io
import json
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.killed_cells import assert_clean_removes_a_killed_cells_scratch
from support.mixed_repros import OUTCOMES, verdicts, write_mixed_repros
from support.real_parts import program
from support.user_project import UserProject, eventually, new_marker, processes_with

from repromatrix.backends.images import base_tag
from repromatrix.envs.pythons import RUNNING

CONFINED = """
    import os, pathlib, socket, pytest, torch

    @pytest.mark.parametrize("folder", [__file__, torch.__file__, "/usr/bin"], ids=["project", "cache", "image"])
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


@pytest.fixture(scope="module")
def sif(tmp_path_factory, engine, _shared_index):
    """The base, made from Docker's into the shared cache."""
    program("apptainer")
    project = UserProject(tmp_path_factory.mktemp("sif"), **_shared_index)
    shown = ["sh", "-c", 'echo "$APPTAINER_CONTAINER"']
    done = project.call("shell", "torch=2.5.1", "--torch", "2.5.1", "--backend", "apptainer", "--", *shown, expect=0)
    return Path(done.stdout.strip())


@pytest.fixture
def no_docker(project, tmp_path):
    project.environ |= {"DOCKER_HOST": f"unix://{tmp_path}/absent.socket", "REPROMATRIX_BACKEND": "apptainer"}


def test_verdicts_equal_the_local_ones(project, sif, engine):
    write_mixed_repros(project)
    project.write("matrix.yaml", "timeout: 2\nmatrix: {torch: 2.3.1}")
    local, contained = project.run(expect=1), project.run("--backend", "apptainer", expect=1)
    assert verdicts(contained) == verdicts(local)
    assert set(contained.outcomes().values()) == OUTCOMES
    assert contained.cell["observed"]["backend"] == "apptainer"
    assert contained.cell["observed"]["image"] == engine.images.get(base_tag(RUNNING)).id


def test_a_cell_reaches_only_what_it_is_given(project, sif, no_docker, tmp_path):
    outside, data = tmp_path / "outside", tmp_path / 'da,ta "x"'
    outside.mkdir()
    data.mkdir()
    project.write("matrix.yaml", f"passenv: [PASSED]\nmounts: ['{data}:/data:rw']\nmatrix: {{torch: 2.5.1}}")
    project.environ |= {"PASSED": "$(yes)", "LEAKED": "1", "APPTAINERENV_INJECTED": "1", "APPTAINER_BIND": str(outside)}
    with socket.create_server(("127.0.0.1", 0)) as server:
        project.write("repro/test_confined.py", CONFINED.format(outside=outside, port=server.getsockname()[1]))
        closed = project.run(expect=1).outcomes()
        project.run("repro/test_confined.py::test_reaches_the_host", expect=0, REPROMATRIX_NETWORK="true")
    assert closed.pop("test_reaches_the_host") == "fail"
    assert list(closed.values()) == ["pass"] * 6
    assert (data / "written").read_text() == "$(yes)"


def test_nothing_is_left_after_kill_9(project, sif, no_docker, tmp_path):
    marker = new_marker()
    scratch = tmp_path / marker
    scratch.mkdir()
    project.write("matrix.yaml", f"matrix: {{torch: 2.5.1, env: {{MARKER: {marker}}}}}")
    project.write(
        "repro/lingers.py",
        """
        import subprocess, time
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        open("/tmp/started", "w").close()
        time.sleep(600)
        """,
    )
    with project.start("run", TMPDIR=str(scratch)) as process:
        has_started = eventually(lambda: any(scratch.glob("*/tmp/started")), 60)
        process.kill()
    assert has_started
    assert eventually(lambda: not processes_with(marker) and not any(scratch.iterdir()), 15)


def test_clean_after_a_whole_job_is_killed(project, sif, no_docker, tmp_path):
    assert_clean_removes_a_killed_cells_scratch(project, tmp_path, "run")


def test_images_where_there_is_no_docker(project, sif, no_docker):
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
    report = project.run(expect=1, IMAGES=str(sif.parent))
    assert report.outcomes() == {"prints.py": "pass"}
    assert {cell["id"]: (cell["status"], cell["reason"]) for cell in report.cells.values()} == {
        "file": ("ran", None),
        "absent": ("not-run", "there is no file absent.sif"),
        "text": ("error", "text.sif is not a SIF file"),
        "tag": ("not-run", "this host lacks example.invalid/torch:1, and `pull` is never"),
        "steps": ("not-run", "building steps.Dockerfile needs a Docker engine. Build it elsewhere, and name a .sif"),
    }
    project.run("--cells", "file", "--backend", "auto", expect=0, IMAGES=str(sif.parent))


def test_a_tag_is_pulled_once(project, sif, engine, no_docker):
    project.write("repro/passes.py", "print(1)")
    with registry_of(engine.images.get(base_tag(RUNNING))) as address:
        project.write("matrix.yaml", f"matrix: {{image: '{address}/base:1'}}")
        pulled = project.run("--backend", "auto", expect=0, REPROMATRIX_PULL="missing", APPTAINER_NOHTTPS="true")
    assert pulled.cell["observed"]["backend"] == "apptainer"
    assert project.run(expect=0).cell["stack"] == pulled.cell["stack"]


@contextlib.contextmanager
def registry_of(image):
    """Serves it on loopback, under any name."""
    blobs = {}

    def described(kind, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        blobs[digest] = data
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": len(data)}

    with tarfile.open(fileobj=io.BytesIO(b"".join(image.save()))) as saved:
        (listed,) = json.load(saved.extractfile("manifest.json"))
        config = described("config.v1+json", saved.extractfile(listed["Config"]).read())
        layers = [described("layer.v1.tar", saved.extractfile(name).read()) for name in listed["Layers"]]
    kind = "application/vnd.oci.image.manifest.v1+json"
    manifest = json.dumps({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": layers}).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = blobs.get(self.path.rpartition("/")[2], manifest)
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # the client tries TLS first
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
