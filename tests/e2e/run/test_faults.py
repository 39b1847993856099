"""However a run ends, it loses no finished result and leaves nothing behind."""

import contextlib
import random
import signal
import socket
import subprocess
import threading
import time

import pytest
from support.killed_cells import assert_clean_removes_a_killed_cells_scratch
from support.real_parts import missing
from support.slow_matrix import TORCH_VERSIONS, SlowMatrix, outcomes_of
from support.user_project import eventually, processes_with

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
SECONDS_TO_VANISH = 2


def assert_signal_ends_everything(process, signal_number, marker):
    process.send_signal(signal_number)
    deadline = time.monotonic() + SECONDS_TO_VANISH
    process.communicate(timeout=30)
    if signal_number == signal.SIGKILL:
        assert process.returncode == -signal.SIGKILL
    else:
        assert process.returncode == 130
    assert eventually(lambda: not processes_with(marker), deadline - time.monotonic())


@pytest.mark.parametrize("signal_number", SIGNALS)
def test_a_signal_while_running_keeps_the_finished_results(project, backend, signal_number, tmp_path, request):
    matrix = SlowMatrix(project, tmp_path, backend)
    chance = random.Random(f"{backend} {signal_number}")
    starts = chance.randrange(4, 9)

    with project.start("run", "-j", "2") as process:
        matrix.wait_for_starts(starts)
        time.sleep(chance.uniform(0, 0.2))
        assert_signal_ends_everything(process, signal_number, matrix.marker)

    if backend == "docker":
        client = request.getfixturevalue("engine")
        mounts_the_project = {"volume": str(project.folder)}
        assert eventually(lambda: not client.api.containers(all=True, filters=mounts_the_project), SECONDS_TO_VANISH)
    assert project.report().document["finished"] is None
    assert not (project.folder / "results" / "compatibility.md").exists()
    finished = matrix.assert_resumes("-j", "2")
    assert starts - 2 <= len(finished) < len(matrix.undisturbed)  # two were running at a time


@pytest.mark.parametrize("signal_number", SIGNALS)
def test_a_signal_while_installing_leaves_no_installer_or_draft(cold_project, index, signal_number, tmp_path):
    matrix = SlowMatrix(cold_project, tmp_path)
    chance = random.Random(signal_number)
    for version in TORCH_VERSIONS:
        index.add_torch(version)
    index.faults["/simple/torch/torch-2.6.0"] = "stall"  # while the other is installed, warmed up or run

    with cold_project.start("run") as process:
        assert index.stalled.wait(60)
        time.sleep(chance.uniform(0, 1.5))
        assert_signal_ends_everything(process, signal_number, matrix.marker)

    cache = tmp_path / "cache"
    assert eventually(lambda: not processes_with(str(cache)), 1)
    index.faults.clear()
    matrix.assert_resumes()
    assert not list((cache / "drafts").iterdir())


def test_kills_at_random_moments_never_lose_or_repeat_a_result(project, tmp_path):
    matrix = SlowMatrix(project, tmp_path)
    chance = random.Random(6)
    finished = set()

    for _ in range(6):
        earlier_starts = len(matrix.started())
        with project.start("run", "--resume", "-j", "1") as process:
            time.sleep(chance.uniform(0.2, 1.3))
            process.kill()
        assert eventually(lambda: not processes_with(matrix.marker), SECONDS_TO_VANISH)
        assert finished.isdisjoint(matrix.started()[earlier_starts:])
        has_stored_a_run = any(project.folder.glob("results/runs/*/run.json"))
        if has_stored_a_run:
            finished |= matrix.finished()

    earlier_starts = len(matrix.started())
    resumed = project.run("--resume", "-j", "1", expect=1)
    assert outcomes_of(resumed) == matrix.undisturbed
    assert finished.isdisjoint(matrix.started()[earlier_starts:])


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["run"], id="run"),
        pytest.param(["shell", "one", "--", "python", "repro/waits.py"], id="shell"),
    ],
)
def test_clean_removes_the_scratch_of_a_job_that_was_killed_whole(project, tmp_path, command):
    assert_clean_removes_a_killed_cells_scratch(project, tmp_path, *command)


def test_a_torn_last_line_of_the_journal_costs_that_result_alone(project, tmp_path):
    matrix = SlowMatrix(project, tmp_path)
    project.run(expect=1)
    (journal,) = project.folder.glob("results/runs/*/*.jsonl")
    without_last_newline, _, _ = journal.read_text().rpartition("\n")
    journal.write_text(without_last_newline[:-20])

    finished = matrix.assert_resumes()

    assert len(finished) == 11


def test_two_runs_at_once_share_one_cache_and_one_results_folder(cold_project, index, tmp_path):
    matrix = SlowMatrix(cold_project, tmp_path)
    for version in TORCH_VERSIONS:
        index.add_torch(version)

    with cold_project.start("run") as first, cold_project.start("run") as second:
        first.communicate(timeout=300)
        second.communicate(timeout=300)

    run_ids = [folder.name for folder in cold_project.folder.glob("results/runs/*")]
    assert len(run_ids) == 2
    for run_id in run_ids:
        assert outcomes_of(cold_project.report(run_id)) == matrix.undisturbed
    environments = list((tmp_path / "cache" / "environments").iterdir())
    assert len(environments) == 2


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], capture_output=True)
    if mounting.returncode:
        missing("a small disk cannot be mounted")
    yield disk
    subprocess.run(["umount", disk], check=True)


def grow_until_the_disk_is_full(path):
    with contextlib.suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_a_full_results_disk_ends_the_run_and_keeps_what_it_had(project, tmp_path, small_disk):
    matrix = SlowMatrix(project, tmp_path)
    (project.folder / "results").symlink_to(small_disk)
    filler = small_disk / "filler"

    with project.start("run", "-j", "1") as process:
        matrix.wait_for_starts(4)
        grow_until_the_disk_is_full(filler)
        _, errors = process.communicate(timeout=60)

    assert process.returncode == 1
    assert "results cannot be stored: No space left on device" in errors
    assert "Traceback" not in errors
    filler.unlink()
    # A later result may have fitted on the disk without the list of what it read, and then runs again.
    stored_whole = matrix.started()[:3]
    earlier_starts = len(matrix.started())
    resumed = project.run("--resume", "-j", "1", expect=1)
    assert outcomes_of(resumed) == matrix.undisturbed
    assert set(stored_whole).isdisjoint(matrix.started()[earlier_starts:])


def test_a_full_cache_disk_is_an_error_of_the_cell_and_leaves_no_half_environment(cold_project, index, small_disk):
    index.add_torch("2.5.1")
    cold_project.write("repro/imports.py", "import torch")
    cold_project.environ["REPROMATRIX_CACHE"] = str(small_disk)

    cell = cold_project.run("--torch", "2.5.1", expect=1).cell
    assert cell["status"] == "error"
    assert "No space left on device" in cell["reason"]

    subprocess.run(["mount", "-o", "remount,size=200m", small_disk], check=True)
    assert cold_project.run("--torch", "2.5.1", expect=0).results


class Relay:
    """A socket of the test's own in front of the real Docker daemon, so that the daemon can seem to go away."""

    def __init__(self, daemon_socket_path):
        self._daemon_socket_path = daemon_socket_path
        self._listener = socket.create_server(("127.0.0.1", 0))
        host, port = self._listener.getsockname()
        self.url = f"tcp://{host}:{port}"
        self._sockets = [self._listener]
        in_background(self._accept)

    def close(self):
        for open_socket in self._sockets:
            with contextlib.suppress(OSError), open_socket:
                open_socket.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                to_client, _ = self._listener.accept()
                to_daemon = socket.socket(socket.AF_UNIX)
                self._sockets += [to_client, to_daemon]
                to_daemon.connect(self._daemon_socket_path)
                in_background(self._pass_on, to_client, to_daemon)
                in_background(self._pass_on, to_daemon, to_client)

    def _pass_on(self, sender, receiver):
        with contextlib.suppress(OSError):
            while data := sender.recv(65536):
                receiver.sendall(data)
            receiver.shutdown(socket.SHUT_WR)


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def test_a_docker_daemon_that_goes_away_midway_is_an_error_of_each_cell(project, engine, tmp_path):
    matrix = SlowMatrix(project, tmp_path, "docker")
    daemon_socket_path = engine.api._custom_adapter.socket_path

    with contextlib.closing(Relay(daemon_socket_path)) as relay:
        process = project.start("run", "-j", "1", DOCKER_HOST=relay.url)
        matrix.wait_for_starts(4)
    with process:
        _, errors = process.communicate(timeout=60)

    assert "Traceback" not in errors
    assert process.returncode == 1
    statuses = {cell["status"] for cell in project.report().cells.values()}
    assert statuses == {"error"}
    assert eventually(lambda: not processes_with(matrix.marker), SECONDS_TO_VANISH)
    finished = matrix.assert_resumes("-j", "1")
    assert len(finished) >= 3
