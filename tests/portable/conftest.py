"""The portable path: as it is on Windows and macOS, and on Linux with what only Linux has taken away."""

import contextlib
import socket
import subprocess
import sys

import pytest
from support.real_parts import missing, program
from support.user_project import REPROMATRIX, UserProject

WITHOUT_LINUX_FUNCTIONS = """
import os, signal
del signal.SIGRTMIN, signal.SIGRTMAX, signal.sigtimedwait, os.sched_getaffinity, os.waitid, os.O_PATH
"""
NO_PRCTL = "#include <errno.h>\nint prctl() { errno = ENOSYS; return -1; }\n"
WITHOUT_PROC = ("--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh")


@pytest.fixture(scope="session")
def _simulation(tmp_path_factory):
    if sys.platform != "linux":
        return {}
    folder = tmp_path_factory.mktemp("simulation")
    (folder / "sitecustomize.py").write_text(WITHOUT_LINUX_FUNCTIONS)
    compiler = [program("gcc"), "-shared", "-fPIC", "-x", "c", "-", "-o", folder / "prctl.so"]
    subprocess.run(compiler, input=NO_PRCTL, text=True, check=True)
    return {"PYTHONPATH": str(folder), "LD_PRELOAD": str(folder / "prctl.so")}


@pytest.fixture
def project_with_ps(tmp_path, _simulation):
    """On Linux, `ps` needs /proc, so this one keeps it. The project's only cell is this Python."""
    scratch = tmp_path / "my témp"
    scratch.mkdir()
    variables = {**_simulation, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch)), "MY_PYTHON": sys.executable}
    project = UserProject(tmp_path / "my prójéct", REPROMATRIX_CACHE=str(tmp_path / "cache"), **variables)
    del project.environ["REPROMATRIX_BACKEND"]
    project.write("matrix.yaml", "matrix: {name: here, interpreter: '${MY_PYTHON}'}")
    project.scratch = scratch
    return project


@pytest.fixture
def project(project_with_ps):
    if sys.platform == "linux":
        without_proc = (program("unshare"), *WITHOUT_PROC)
        if subprocess.run([*without_proc, "true"]).returncode:
            missing("this user may not make a mount namespace")
        project_with_ps.program = (*without_proc, *REPROMATRIX)
    return project_with_ps


class Witness:
    """Tells when a process has ended, on any system: it holds a connection for as long as it lives."""

    def __init__(self, server):
        self._server = server
        server.settimeout(60)
        self.code = f"import socket, time; held = socket.create_connection({server.getsockname()}); time.sleep(600)"

    @contextlib.contextmanager
    def sees_it_end(self):
        """Wait for the process to start, and after the block for it to end."""
        connection, _ = self._server.accept()
        with connection:
            yield
            connection.settimeout(30)
            with contextlib.suppress(ConnectionResetError):
                assert connection.recv(1) == b""


@pytest.fixture
def witness():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield Witness(server)
