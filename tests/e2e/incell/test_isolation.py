"""No repro's crash, hang or leak hurts another, or the run."""

import pytest
from support.user_project import new_marker, processes_with

HOSTILE_TESTS = """
    import ctypes, multiprocessing, os, signal, subprocess, sys, time
    import torch

    SLEEP = [sys.executable, "-c", "import time; time.sleep(600)"]

    def test_first():
        pass

    def test_segfault():
        ctypes.string_at(0)

    def test_abort():
        os.abort()

    def test_hang_holding_the_gil():
        ctypes.PyDLL(None).sleep(600)
        ctypes.PyDLL(None).sleep(600)  # the signal for a stack dump ends the first sleep

    def test_exit_zero():
        os._exit(0)

    def test_flood():
        for _ in range(200):
            print("x" * (2**20 - 1))
        assert False, "after the flood"

    def test_leave_a_child():
        subprocess.Popen(SLEEP)

    def test_detach_a_child():
        subprocess.run(["sh", "-c", '"$@" &', "sh", *SLEEP], start_new_session=True)

    def test_eat_memory():
        hoard = []
        while len(hoard) < 200:
            hoard.append(b"x" * 10_000_000)
            time.sleep(0.005)

    def test_read_stdin():
        assert sys.stdin.read() == ""
        assert os.read(0, 1) == b""

    def test_print_bytes():
        os.write(1, b"\\xff\\xfe not UTF-8\\n")

    def test_last():
        pass
"""
HOSTILE_VERDICTS = {
    "test_first": ("pass", ""),
    "test_segfault": ("crash", "SIGSEGV"),
    "test_abort": ("crash", "SIGABRT"),
    "test_hang_holding_the_gil": ("timeout", "no result after 4 s"),
    "test_exit_zero": ("crash", "exit status 0 with no verdict"),
    "test_flood": ("fail", "AssertionError: after the flood"),
    "test_leave_a_child": ("pass", ""),
    "test_detach_a_child": ("pass", ""),
    "test_eat_memory": ("crash", "killed for memory: it held more than 300M"),
    "test_read_stdin": ("pass", ""),
    "test_print_bytes": ("pass", ""),
    "test_last": ("pass", ""),
}
HOSTILE_SCRIPTS = {
    "kills_its_parent.py": "os.kill(os.getppid(), signal.SIGKILL); time.sleep(600)",
    "kills_its_parent_and_ends.py": "os.kill(os.getppid(), signal.SIGKILL)",
    "stops_its_parent.py": "os.kill(os.getppid(), signal.SIGSTOP)",
    "kills_its_group.py": "os.killpg(0, signal.SIGTERM)",
    "stops_itself.py": "os.kill(os.getpid(), signal.SIGSTOP)",
    "closes_descriptors.py": "os.closerange(0, 1024); raise ValueError('still heard')",
    "floods_for_ever.py": "while True: print('x' * 9999)",
    "ordinary.py": "time.sleep(1)",
}
TESTS_WITH_BAD_EXITS = """
    import atexit, ctypes, multiprocessing, os, time
    import torch

    class Bomb:
        def __del__(self, abort=os.abort):
            abort()

    def test_aborts_at_exit():
        atexit.register(os.abort)

    def test_aborts_in_a_destructor():
        globals()["bomb"] = Bomb()

    def test_aborts_in_native_teardown():
        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc.abort, None, None)

    def test_leaves_a_process():
        multiprocessing.Process(target=time.sleep, args=[600]).start()
"""
TEN_CRASHES = """
    import os, pytest

    @pytest.mark.parametrize("n", range(10))
    def test(n):
        os.abort()
"""
SHARES_ITS_CORE = """
    import os, time

    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for _ in range(2):
        if os.fork() == 0:
            while True:
                pass

    started = time.monotonic()
    while time.process_time() < 0.7:
        pass
    assert time.monotonic() - started > 1.5
"""
TESTS_OF_REACH = """
    import errno, os, pathlib, socket, pytest, torch

    FOLDERS = {{"project": "{project}", "cache": torch.__path__[0]}}

    @pytest.mark.parametrize("place", ["project", "cache", "/data", "/etc"])
    def test_cannot_write(place):
        folder = FOLDERS.get(place, place)
        with pytest.raises(OSError) as caught:
            open(folder + "/new", "w")
        assert caught.value.errno == errno.EROFS

    def test_mounts():
        text = pathlib.Path("/data/input.txt").read_text()
        pathlib.Path("/out/output.txt").write_text(text)

    def test_working_folder():
        pathlib.Path("new").write_text("x")

    def test_no_network():
        for _, name in socket.if_nameindex():
            assert not name.startswith("eth")

    def test_shared_memory():
        shared = os.statvfs("/dev/shm")
        assert shared.f_blocks * shared.f_frsize > 2**28
"""


def verdicts(report):
    messages = report.by_name("message")
    return {name: (outcome, messages[name]) for name, outcome in report.outcomes().items()}


def write_marked_matrix(project, settings):
    """Write a matrix of one cell, and return the marker that each of its processes has in its variables."""
    marker = new_marker()
    project.write("matrix.yaml", f"{settings}\nmatrix:\n  torch: 2.5.1\n  env:\n    MARK: {marker}\n")
    return marker


@pytest.mark.parametrize("isolation", ["fork", "fresh", "xdist"])
def test_each_hostile_test_gets_its_own_outcome(project, backend, isolation, request):
    marker = write_marked_matrix(project, "timeout: 4\nmemory: 300M")
    project.write("repro/test_hostile.py", HOSTILE_TESTS)

    report = project.run("--backend", backend, "--isolation", isolation, expect=1)

    assert verdicts(report) == HOSTILE_VERDICTS
    assert set(report.by_name("isolation").values()) == {isolation}
    assert report.cell["observed"]["backend"] == backend
    assert "in test_hang_holding_the_gil" in report.log("test_hang_holding_the_gil")
    assert "in test_segfault" in report.log("test_segfault")
    assert len(report.log("test_flood")) < 300_000
    assert "after the flood" in report.log("test_flood")
    assert "\\xff\\xfe not UTF-8" in report.log("test_print_bytes")
    assert processes_with(marker) == []
    if backend == "docker":
        docker = request.getfixturevalue("engine")
        assert docker.containers.list(all=True, filters={"volume": str(project.folder)}) == []


@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_a_repro_that_signals_its_parent_or_crashes_at_exit_gets_its_own_outcome(project, backend, isolation):
    marker = write_marked_matrix(project, "timeout: 2")
    for name, body in HOSTILE_SCRIPTS.items():
        project.write(f"repro/{name}", f"import os, signal, time\nimport torch\n{body}\n")
    project.write("repro/test_exits.py", TESTS_WITH_BAD_EXITS)

    report = project.run("--backend", backend, "--isolation", isolation, "-j", "3", expect=1)

    assert verdicts(report) == {
        "kills_its_parent.py": ("crash", "its parent process was killed"),
        "kills_its_parent_and_ends.py": ("crash", "its parent process was killed"),
        "stops_its_parent.py": ("timeout", "no result after 2 s"),
        "kills_its_group.py": ("crash", "SIGTERM"),
        "stops_itself.py": ("timeout", "no result after 2 s"),
        "closes_descriptors.py": ("fail", "ValueError: still heard"),
        "floods_for_ever.py": ("timeout", "no result after 2 s"),
        "ordinary.py": ("pass", ""),
        "test_aborts_at_exit": ("crash", "SIGABRT"),
        "test_aborts_in_a_destructor": ("crash", "SIGABRT"),
        "test_aborts_in_native_teardown": ("crash", "SIGABRT"),
        "test_leaves_a_process": ("pass", ""),
    }
    assert processes_with(marker) == []


def test_ten_crashes_under_xdist_are_all_reported(project):
    project.write("repro/test_all.py", TEN_CRASHES)
    report = project.run("--torch", "2.5.1", "--isolation", "xdist", "-j", "1", expect=1)
    assert [result["outcome"] for result in report.results] == ["crash"] * 10
    assert [result["isolation"] for result in report.results] == ["xdist"] * 10


def test_a_busy_host_does_not_turn_a_pass_into_a_timeout(project):
    project.write("repro/shares_its_core.py", SHARES_ITS_CORE)
    report = project.run("--torch", "2.5.1", "--timeout", "1.2", expect=0)
    assert report.outcomes() == {"shares_its_core.py": "pass"}


def test_threads_are_shared_out_unless_the_cell_sets_their_number(project):
    project.write("matrix.yaml", "matrix: [{torch: 2.5.1}, {torch: 2.6.0, env: {OMP_NUM_THREADS: 7}}]")
    project.write("repro/threads.py", "import os\nraise ValueError(os.environ['OMP_NUM_THREADS'])")
    report = project.run("-j", "4096")
    messages = {result["message"] for result in report.results}
    assert messages == {"ValueError: 1", "ValueError: 7"}


def test_in_docker_the_project_the_cache_and_the_network_are_out_of_reach(project, engine, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "data" / "input.txt").write_text("read")
    project.write("matrix.yaml", "{mounts: ['../data:/data', '../out:/out:rw'], matrix: {torch: 2.5.1}}")
    project.write("repro/test_reach.py", TESTS_OF_REACH.format(project=project.folder))
    project.write("repro/writes_beside_itself.py", "open(__file__ + '.out', 'w')")

    outcomes = project.run("--backend", "docker", expect=0).outcomes()

    assert outcomes.pop("writes_beside_itself.py") == "pass"  # in its own copy of the project
    assert not (project.folder / "repro/writes_beside_itself.py.out").exists()
    assert list(outcomes.values()) == ["pass"] * 8
    assert (tmp_path / "out" / "output.txt").read_text() == "read"
