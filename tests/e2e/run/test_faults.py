"""However a run ends, it loses no finished result and leaves nothing behind."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.killed_cells import assert_clean_removes_a_killed_cells_scratch
from support.real_parts import missing
from support.simulated.index import StandInIndex
from support.user_project import UserProject, eventually, new_marker, processes_with

REPRO = """
    import os, sys, time
    with open(os.environ["STARTS"], "a") as starts:
        starts.write(f"{os.environ['REPROMATRIX_CELL']} {os.path.basename(__file__)}\\n")
    time.sleep(0.15)
    sys.exit(%d)
"""
NUMBERS = range(6)
CELLS = ("torch2.5.1", "torch2.6.0")


class Slow:
    """Two cells of six scripts, each of which notes that it started."""

    def __init__(self, project, tmp_path, backend="local"):
        self.project, self.marker = project, new_marker()
        (tmp_path / "out").mkdir()
        self._starts = tmp_path / "out" / "starts"
        self._starts.touch()
        project.environ.update(MARK=self.marker, STARTS=str(self._starts), REPROMATRIX_BACKEND=backend)
        mounts = f"['{self._starts.parent}:{self._starts.parent}:rw']"
        cells = ", ".join(f"{{name: {name}, torch: {name[5:]}}}" for name in CELLS)
        project.write("matrix.yaml", f"{{passenv: [MARK, STARTS], mounts: {mounts}, matrix: [{cells}]}}")
        for number in NUMBERS:
            project.write(f"repro/r{number}.py", REPRO % (number % 2))
        self.undisturbed = {(cell, f"r{n}.py"): "fail" if n % 2 else "pass" for cell in CELLS for n in NUMBERS}

    def started(self):
        return [tuple(line.split()) for line in self._starts.read_text().splitlines()]

    def assert_resumes(self):
        finished = {key for key, outcome in table(self.project.report()).items() if outcome != "not-run"}
        before = len(self.started())
        assert table(self.project.run("--resume", expect=1)) == self.undisturbed
        assert sorted(self.started()[before:]) == sorted(set(self.undisturbed) - finished)
        return finished


def table(report):
    return {(result["cell"], result["repro"].removeprefix("repro/")): result["outcome"] for result in report.results}


def stop(process, number, marker):
    process.send_signal(number)
    sent = time.monotonic()
    process.communicate(timeout=30)
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    assert eventually(lambda: not processes_with(marker), 2 - (time.monotonic() - sent))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_running(project, backend, number, tmp_path, request):
    slow, chance = Slow(project, tmp_path, backend), random.Random(f"{backend} {number}")
    after = chance.randrange(4, 9)
    with project.start("run", "-j", "2") as process:
        assert eventually(lambda: len(slow.started()) >= after, 120)
        time.sleep(chance.uniform(0, 0.2))
        stop(process, number, slow.marker)
    if backend == "docker":
        engine, mounted = request.getfixturevalue("engine"), {"volume": str(project.folder)}
        assert eventually(lambda: not engine.api.containers(all=True, filters=mounted), 2)
    assert project.report().document["finished"] is None
    assert not (project.folder / "results" / "compatibility.md").exists()
    assert after - 2 <= len(slow.assert_resumes()) < 12


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_installing(cold_project, index, number, tmp_path):
    slow, chance = Slow(cold_project, tmp_path), random.Random(number)
    for version in ("2.5.1", "2.6.0"):
        index.add_torch(version)
    index.faults["/simple/torch/torch-2.6.0"] = "stall"  # while the other is installed, warmed up or run
    with cold_project.start("run") as process:
        assert index.stalled.wait(60)
        time.sleep(chance.uniform(0, 1.5))
        stop(process, number, slow.marker)
    assert eventually(lambda: not processes_with(cold_project.environ["REPROMATRIX_CACHE"]), 1)
    index.faults.clear()
    slow.assert_resumes()
    assert not list((tmp_path / "cache" / "drafts").iterdir())


def test_kills_at_random_moments_never_lose_or_repeat_a_result(project, tmp_path):
    slow, chance, finished = Slow(project, tmp_path), random.Random(6), set()
    for _ in range(6):
        before = len(slow.started())
        with project.start("run", "--resume", "-j", "1") as process:
            time.sleep(chance.uniform(0.2, 1.3))
            process.kill()
        assert eventually(lambda: not processes_with(slow.marker), 2)
        assert not finished & set(slow.started()[before:])
        if list(project.folder.glob("results/runs/*/run.json")):
            finished |= {key for key, outcome in table(project.report()).items() if outcome != "not-run"}
    before = len(slow.started())
    assert table(project.run("--resume", expect=1)) == slow.undisturbed
    assert not finished & set(slow.started()[before:])


@pytest.mark.parametrize("command", [["run"], ["shell", "one", "--", "python", "repro/waits.py"]], ids=["run", "shell"])
def test_clean_after_a_whole_job_is_killed(project, tmp_path, command):
    assert_clean_removes_a_killed_cells_scratch(project, tmp_path, *command)


def test_resume_keeps_nothing_whose_source_or_helpers_changed(project, tmp_path):
    slow = Slow(project, tmp_path)
    project.run("--cells", CELLS[0], expect=1)
    project.write("repro/r1.py", REPRO % 0)
    assert table(project.run("--cells", CELLS[0], "--resume", expect=1))[CELLS[0], "r1.py"] == "pass"
    assert slow.started()[6:] == [(CELLS[0], "r1.py")]
    project.write("repro/_helper.py", "")
    project.run("--cells", CELLS[0], "--resume", expect=1)
    assert len(slow.started()) == 13


def test_a_passed_variable_of_the_gpu_stack_is_part_of_the_stack(project):
    project.write("repro/works_around.py", "import os\nassert os.environ['DISABLE_ADDMM_CUDA_LT'] == '1'")
    project.write("matrix.yaml", "{passenv: [DISABLE_ADDMM_CUDA_LT, CUDA_TOKEN, OTHER], matrix: {torch: 2.5.1}}")
    first = project.run(expect=0, DISABLE_ADDMM_CUDA_LT="1", CUDA_TOKEN="abc", OTHER="abc")
    assert project.run("--resume", DISABLE_ADDMM_CUDA_LT="0").outcomes() == {"works_around.py": "fail"}
    assert first.cell["observed"]["env"] == {"DISABLE_ADDMM_CUDA_LT": "1"}


def test_a_torn_last_line_costs_that_result_alone(project, tmp_path):
    slow = Slow(project, tmp_path)
    project.run(expect=1)
    (journal,) = project.folder.glob("results/runs/*/*.jsonl")
    journal.write_text(journal.read_text().rpartition("\n")[0][:-20])
    assert len(slow.assert_resumes()) == 11


def test_two_runs_share_one_cache_and_one_results_folder(cold_project, index, tmp_path):
    slow = Slow(cold_project, tmp_path)
    for version in ("2.5.1", "2.6.0"):
        index.add_torch(version)
    with cold_project.start("run") as one, cold_project.start("run") as other:
        one.communicate(timeout=300)
        other.communicate(timeout=300)
    runs = [folder.name for folder in cold_project.folder.glob("results/runs/*")]
    assert [table(cold_project.report(run)) for run in runs] == [slow.undisturbed] * 2
    assert len(list((tmp_path / "cache" / "environments").iterdir())) == 2


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], capture_output=True).returncode:
        missing("a small disk cannot be mounted")
    yield disk
    subprocess.run(["umount", disk], check=True)


def fill(file):
    with contextlib.suppress(OSError), file.open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def test_a_full_results_disk_ends_the_run_and_keeps_what_it_had(project, tmp_path, small_disk):
    slow = Slow(project, tmp_path)
    (project.folder / "results").symlink_to(small_disk)
    with project.start("run", "-j", "1") as process:
        assert eventually(lambda: len(slow.started()) >= 4, 120)
        fill(small_disk / "filler")
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "results cannot be stored: No space left on device" in errors and "Traceback" not in errors
    (small_disk / "filler").unlink()
    assert len(slow.assert_resumes()) >= 3


def test_a_full_cache_disk_is_an_error_of_the_cell_and_leaves_no_half_environment(cold_project, index, small_disk):
    index.add_torch("2.5.1")
    cold_project.write("repro/imports.py", "import torch")
    cell = cold_project.run("--torch", "2.5.1", expect=1, REPROMATRIX_CACHE=str(small_disk)).cell
    assert cell["status"] == "error" and "No space left on device" in cell["reason"]
    subprocess.run(["mount", "-o", "remount,size=200m", small_disk], check=True)
    assert cold_project.run("--torch", "2.5.1", expect=0, REPROMATRIX_CACHE=str(small_disk)).results


class Relay:
    """A socket of the test's own in front of the real engine, so that the engine can seem to go away."""

    def __init__(self, engine_socket):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = [self._listener]
        threading.Thread(target=self._accept, args=[engine_socket], daemon=True).start()

    def _accept(self, engine_socket):
        with contextlib.suppress(OSError):
            while True:
                pair = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
                self._sockets += pair
                pair[1].connect(engine_socket)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def close(self):
        for one in self._sockets:
            with contextlib.suppress(OSError), one:
                one.shutdown(socket.SHUT_RDWR)


def test_an_engine_that_goes_away_midway(project, engine, tmp_path):
    slow = Slow(project, tmp_path, "docker")
    with contextlib.closing(Relay(engine.api._custom_adapter.socket_path)) as relay:
        process = project.start("run", "-j", "1", DOCKER_HOST=relay.url)
        assert eventually(lambda: len(slow.started()) >= 4, 120)
    with process:
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert {cell["status"] for cell in project.report().cells.values()} == {"error"}
    assert eventually(lambda: not processes_with(slow.marker), 2)
    assert len(slow.assert_resumes()) >= 3


def test_secrets_reach_only_who_is_named_and_are_never_stored(tmp_path, backend):
    with contextlib.closing(StandInIndex(login="reader:index-password")) as index:
        index.add_torch("2.5.1", tag="cpu")
        settings = {"REPROMATRIX_CACHE": str(tmp_path / "cache"), "REPROMATRIX_TORCH_INDEX": f"{index.url}/whl"}
        project = UserProject(
            tmp_path / "project", **index.environ, **settings, NAMED="named-token", OTHER="other-token"
        )
        project.write("matrix.yaml", "{passenv: [NAMED], matrix: {torch: [2.5.1, 2.6.0]}}")
        project.write(
            "repro/test_leaks.py",
            """
            import os, pytest, torch

            @pytest.mark.parametrize("token", [os.environ["NAMED"]])
            def test_leaks(token):
                print(os.environ, open(f"/proc/{os.getppid()}/environ").read(), __file__, torch.__file__, os.getcwd())
                raise ValueError(f"{token} {token.upper()}")
            """,
        )
        report = project.run("--backend", backend, expect=1)
    assert report.by_name("message") == {"test_leaks[***]": "ValueError: *** NAMED-TOKEN"}
    assert report.cells["torch2.6.0-cpu"]["status"] == "error"
    everything = project.stored_text() + report.progress
    for private in ("named-token", "other-token", "index-password", str(tmp_path), sys.base_prefix + "/bin/python"):
        assert private not in everything


def test_spaces_accents_a_read_only_folder_and_a_user_who_is_not_root(index, tmp_path_factory, backend):
    home = tmp_path_factory.mktemp("home") / "Zoë's files"
    project = UserProject(
        home / "mon projet é", **index.environ, REPROMATRIX_CACHE=str(home / "le cache"), HOME=str(home)
    )
    index.add_torch("2.5.1")
    index.add("helper", "1.0")
    project.write("matrix.yaml", "{repros: [mes essais], matrix: {torch: 2.5.1, packages: {helper: 1.0}}}")
    uid = 4321 if os.getuid() == 0 else os.getuid()
    project.write("mes essais/test_é x.py", f"import os, torch\ndef test_é(): assert os.getuid() == {uid}")
    project.write("mes essais/écrit ici.py", "import getpass, torch\nopen(getpass.getuser(), 'w')")
    program = [sys.executable, "-m", "repromatrix"]
    if os.getuid() == 0:
        os.chown(home, uid, uid)
        group = Path("/var/run/docker.sock").stat().st_gid if backend == "docker" else uid
        # It may still read what root installed, such as this Python.
        reads = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search", "--securebits=+no_setuid_fixup"]
        program = ["setpriv", f"--reuid={uid}", f"--regid={uid}", f"--groups={group}", *reads, *program]
    project.folder.chmod(0o555)
    assert "Use --results DIR" in project.call("run", program=program, expect=2).stderr
    report = project.run("--results", home / "résultats", "--backend", backend, program=program, expect=0)
    assert report.outcomes() == {"test_é": "pass", "écrit ici.py": "pass"}
