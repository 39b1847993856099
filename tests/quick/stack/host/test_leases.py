import contextlib
import os
import signal
import stat
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from repromatrix.errors import CellError, CellUnavailable
from repromatrix.stack.host import Gpu, Vendor, leases
from repromatrix.stack.host.leases import lease

GPUS = [Gpu(Vendor.NVIDIA, f"GPU-{index}", "simulated", "sm_90") for index in range(8)]
PRELUDE = """
import os, sys, threading, time
from repromatrix.stack.host import Gpu, Vendor, leases

leases._POLL_SECONDS = 0.002
GPUS = [Gpu(Vendor.NVIDIA, f"GPU-{index}", "simulated", "sm_90") for index in range(8)]

def lease(count):
    return leases.lease(GPUS, count, threading.Event())
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REPROMATRIX_LEASES", str(tmp_path / "leases"))
    monkeypatch.setattr(leases, "_POLL_SECONDS", 0.002)
    return tmp_path / "leases"


@contextlib.contextmanager
def other_process(code):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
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
        if not self.left:
            self.set()
        return super().wait(timeout)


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
        assert first == GPUS[2:4]
        assert second == GPUS[4:5]
        assert not is_free(GPUS, 6)
        assert is_free(GPUS, 5)
    assert is_free(GPUS, 8)
    assert {file.suffix for file in folder.iterdir()} == {".lock"}


def test_no_gpus_need_no_folder(folder):
    with lease([], 0, Tries(1)) as gpus:
        assert gpus == []
        assert not folder.exists()


def test_asking_for_more_gpus_than_there_are_is_refused():
    the_same_twice = [GPUS[0], GPUS[0]]
    with pytest.raises(CellUnavailable, match="needs 2 GPUs"), lease(the_same_twice, 2, threading.Event()):
        pass


def test_an_unusable_folder_is_an_error_that_names_the_variable(folder):
    folder.touch()
    with pytest.raises(CellError, match="REPROMATRIX_LEASES"):
        is_free(GPUS, 1)


def test_threads_and_processes_never_share_and_all_finish(tmp_path):
    code = f"""
        from concurrent.futures import ThreadPoolExecutor

        def work(count):
            for _ in range(5):
                with lease(count) as gpus:
                    assert len(gpus) == count
                    for gpu in gpus:
                        os.mkdir("{tmp_path}/" + gpu.uuid)  # fails if someone else has it too
                    time.sleep(0.002)
                    for gpu in gpus:
                        os.rmdir("{tmp_path}/" + gpu.uuid)
            return 1

        print("ready", flush=True)
        input()
        print(sum(ThreadPoolExecutor(6).map(work, [1, 8, 1, 5, 1, 4])))
    """
    with other_process(code) as first, other_process(code) as second:
        for process in (first, second):
            assert process.stdout.readline() == "ready\n"
        for process in (first, second):
            print("go", file=process.stdin, flush=True)
        for process in (first, second):
            finished_threads, _ = process.communicate(timeout=60)
            assert finished_threads == "6\n"


def test_small_cells_do_not_overtake_a_waiting_big_one(folder):
    with ThreadPoolExecutor() as pool:
        with lease(GPUS, 1, Tries(1)):
            big = pool.submit(is_free, GPUS[:7], 7, tries=10_000)
            wait_for_ticket(folder)
            assert not is_free(GPUS[:7], 1, tries=5)
            assert is_free(GPUS, 1)  # on the card that the big one cannot use
        assert big.result()


def test_a_dead_holders_lease_is_free_at_once_though_its_child_lives():
    code = """
        with lease(8):
            if os.fork() == 0:
                print("forked", flush=True)
                input()
                print("alive")
                sys.exit()
            time.sleep(60)
    """
    with other_process(code) as holder:
        holder.stdout.readline()
        assert not is_free(GPUS, 1)
        holder.kill()
        holder.wait()
        assert is_free(GPUS, 8)
        childs_output, _ = holder.communicate("\n")
        assert childs_output == "alive\n"


def test_a_child_that_leaves_the_block_does_not_free_its_parents_lease():
    code = """
        with lease(8):
            if os.fork() == 0:
                sys.exit()
            os.wait()
            print("the child has left", flush=True)
            input()
    """
    with other_process(code) as holder:
        holder.stdout.readline()
        assert not is_free(GPUS, 1)


@pytest.mark.parametrize(("fate", "tries"), [(signal.SIGKILL, 1), (signal.SIGSTOP, 1000)])
def test_a_dead_or_stopped_waiter_holds_nobody_up(folder, monkeypatch, fate, tries):
    # Its fate meets it between two looks: during one, it holds the free GPUs for a moment.
    waits_after_one_look = """
        threading.Event.wait = lambda *_: (print("waiting", flush=True), sys.stdin.read())
        with lease(8): pass
    """
    with lease(GPUS, 1, Tries(1)), other_process(waits_after_one_look) as waiter:
        assert waiter.stdout.readline() == "waiting\n"
        assert not is_free(GPUS, 1)
        waiter.send_signal(fate)
        os.waitid(os.P_PID, waiter.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        if fate == signal.SIGSTOP:
            monkeypatch.setattr(leases, "_STOPPED_AFTER_SECONDS", 0.05)
        assert is_free(GPUS, 1, tries=tries)


def test_other_users_can_read_the_locks_whatever_the_umask(folder):
    before = os.umask(0o077)
    try:
        assert is_free(GPUS, 1)
    finally:
        os.umask(before)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o1777
    assert stat.S_IMODE((folder / "GPU-0.lock").stat().st_mode) == 0o644
