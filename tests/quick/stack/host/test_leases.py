import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from repromatrix.errors import CellError, CellUnavailable
from repromatrix.stack.host import Gpu, leases
from repromatrix.stack.host.leases import lease

GPUS = [Gpu("nvidia", f"GPU-{index}", "simulated", "sm_90") for index in range(8)]
PRELUDE = """
import os, sys, threading, time
from repromatrix.stack.host import leases
from repromatrix.stack.host import Gpu
leases._POLL_SECONDS = 0.002
GPUS = [Gpu("nvidia", f"GPU-{index}", "simulated", "sm_90") for index in range(8)]
def lease(count): return leases.lease(GPUS, count, threading.Event())
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REPROMATRIX_LEASES", str(tmp_path / "leases"))
    monkeypatch.setattr(leases, "_POLL_SECONDS", 0.002)
    return tmp_path / "leases"


@contextlib.contextmanager
def other_process(code):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PRELUDE + code], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


class Tries(threading.Event):
    """Cancels a lease after it has looked so many times."""

    def __init__(self, count):
        super().__init__()
        self.left = count

    def wait(self, timeout=None):
        self.left -= 1
        return super().wait(timeout) if self.left else self.set()


def is_free(gpus, count, tries=1):
    with contextlib.suppress(CellUnavailable), lease(gpus, count, Tries(tries)):
        return True
    return False


def wait_for_ticket(folder):
    deadline = time.monotonic() + 30
    while not any(folder.glob("*.ticket")):
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_a_cell_gets_its_count_from_its_eligible_gpus(folder):
    with lease(GPUS[2:5], 2, Tries(1)) as first, lease(GPUS[2:5], 1, Tries(1)) as second:
        assert (first, second) == (GPUS[2:4], GPUS[4:5])
        assert not is_free(GPUS, 6)
        assert is_free(GPUS, 5)
    assert is_free(GPUS, 8)
    assert {file.suffix for file in folder.iterdir()} == {".lock"}


def test_no_gpus_need_no_folder(folder):
    with lease([], 0, Tries(1)) as gpus:
        assert (gpus, folder.exists()) == ([], False)


def test_more_than_there_are():
    with pytest.raises(CellUnavailable, match="needs 2 GPUs"), lease(GPUS[:1] * 2, 2, threading.Event()):
        pass


def test_a_folder_that_cannot_be_used(folder):
    folder.touch()
    with pytest.raises(CellError, match="REPROMATRIX_LEASES"):
        is_free(GPUS, 1)


def test_threads_and_processes_never_share_and_all_finish(tmp_path):
    work = f"""
def work(count):
    for _ in range(5):
        with lease(count) as gpus:
            assert len(gpus) == count
            for gpu in gpus: os.mkdir("{tmp_path}/" + gpu.uuid)
            time.sleep(0.002)
            for gpu in gpus: os.rmdir("{tmp_path}/" + gpu.uuid)
    return 1
from concurrent.futures import ThreadPoolExecutor
print(flush=True); input()
print(sum(ThreadPoolExecutor(6).map(work, [1, 8, 1, 5, 1, 4])))
"""
    with other_process(work) as one, other_process(work) as two:
        assert one.stdout.readline() == two.stdout.readline() == "\n"
        for process in (one, two):
            print(file=process.stdin, flush=True)
        assert [process.communicate(timeout=60)[0] for process in (one, two)] == ["6\n", "6\n"]


def test_small_cells_do_not_overtake_a_waiting_big_one(folder):
    with ThreadPoolExecutor() as pool:
        with lease(GPUS, 1, Tries(1)):
            big = pool.submit(is_free, GPUS[:7], 7, tries=10_000)
            wait_for_ticket(folder)
            assert not is_free(GPUS[:7], 1, tries=5)
            assert is_free(GPUS, 1)  # on the card that the big one cannot use
        assert big.result()


def test_a_dead_holders_lease_is_free_at_once_though_its_child_lives():
    code = "with lease(8):\n if os.fork() == 0: print(flush=True); input(); print('alive'); sys.exit()\n time.sleep(60)"
    with other_process(code) as holder:
        holder.stdout.readline()
        assert not is_free(GPUS, 1)
        holder.kill()
        holder.wait()
        assert is_free(GPUS, 8)
        assert holder.communicate("\n")[0] == "alive\n"


def test_a_child_that_leaves_the_block_does_not_free_its_parents_lease():
    with other_process("with lease(8):\n os.fork() or sys.exit()\n os.wait(); print(flush=True); input()") as holder:
        holder.stdout.readline()
        assert not is_free(GPUS, 1)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_stopped_waiter_holds_nobody_up(folder, monkeypatch, fate):
    with lease(GPUS, 1, Tries(1)), other_process("with lease(8): pass") as waiter:
        wait_for_ticket(folder)
        assert not is_free(GPUS, 1)
        waiter.send_signal(fate)
        os.waitid(os.P_PID, waiter.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        if fate == signal.SIGSTOP:
            monkeypatch.setattr(leases, "_STOPPED_AFTER_SECONDS", 0.05)
        assert is_free(GPUS, 1, tries=1 if fate == signal.SIGKILL else 1000)


def test_other_users_can_read_the_locks_whatever_the_umask(folder):
    before = os.umask(0o077)
    try:
        assert is_free(GPUS, 1)
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o7777 for path in (folder, folder / "GPU-0.lock")] == [0o1777, 0o644]
