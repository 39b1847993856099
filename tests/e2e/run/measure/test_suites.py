"""A suite runs as pytest runs it, in one process, and goes on in another after whatever ends that one."""

import os
import re
import socket
import sys

import pytest
from support.user_project import REPROMATRIX

MATRIX = "tests: [tests]\nmatrix: {torch: 2.5.1}"
PASSES = "def test_a(): pass\ndef test_b(): pass"
NEEDS_BOTH_TESTS = """
ran = []
def pytest_runtest_logfinish(nodeid): ran.append(nodeid)
def pytest_sessionfinish(session):
    if len(ran) < 2: session.exitstatus = 1
"""

ORDINARY = {
    "matrix.yaml": MATRIX,
    "pytest.ini": "[pytest]\npython_files = test_*.py check_*.py",
    "repro/unlisted.py": "raise SystemExit(1)",
    "tests/script.py": "raise SystemExit(1)",
    "tests/conftest.py": """
        import pytest
        @pytest.fixture(scope="session")
        def seen(): return []
        @pytest.fixture
        def device(): return "its own"
    """,
    "tests/check_first.py": "def test_leaves_state(seen): seen.append(1)",
    "tests/test_main.py": """
        def test_sees_state(seen): assert seen == [1]
        def test_device(device): assert device == "its own"
        if __name__ == "__main__": raise SystemExit(1)
    """,
    "tests/test_marks.py": """
        import pytest
        def test_fails(): print("its own words"); assert 1 == 2
        @pytest.mark.skip(reason="not today")
        def test_skips(): pass
        @pytest.mark.xfail
        def test_expected(): assert False
        @pytest.mark.needs("torch>=9")
        def test_unmet(): assert False
        @pytest.mark.needs("torch>=2")
        def test_met(): pass
    """,
    "tests/test_patches.py": """
        import io, pytest, sys
        from unittest import mock
        def test_spoils_stdout(): sys.stdout = io.StringIO(); sys.stdout.close()
        def test_prints(): print(1)
        class TestPatched:
            @pytest.fixture(scope="class")
            def patched(self):
                with mock.patch("os.getpid"), mock.patch("os.path.relpath"): yield
            def test_first(self, patched): pass
            def test_second(self, patched): pass
    """,
    "tests/test_skipped.py": "import pytest\npytest.importorskip('not_installed')",
}


def test_a_suite_gives_what_pytest_gives_and_runs_no_script(new_project):
    report = new_project(ORDINARY).run(expect=1)
    assert report.outcomes() == {
        "test_leaves_state": "pass",
        "test_sees_state": "pass",
        "test_device": "pass",
        "test_fails": "fail",
        "test_skips": "skip",
        "test_expected": "fail",
        "test_unmet": "skip",
        "test_met": "pass",
        "test_spoils_stdout": "pass",
        "test_prints": "pass",
        "TestPatched::test_first": "pass",
        "TestPatched::test_second": "pass",
        "test_skipped.py": "skip",
    }
    assert report.by_name("known")["test_expected"] == "xfail"
    assert report.by_name("isolation")["test_met"] == "session"
    assert report.by_name("log")["test_met"] is None
    assert "its own words" in report.log("test_fails")


def test_each_log_has_its_own_tests_output_when_all_share_one_core(new_project):
    tests = """
        import pytest
        @pytest.mark.parametrize("n", range(200))
        def test_it(n):
            print(f"said {n}", flush=True)
            pytest.fail("so that its log is kept", pytrace=False)
    """
    on_one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0)), *REPROMATRIX]
    report = new_project({"tests/test_it.py": tests}).run("--tests", "tests", program=on_one_core, expect=1)
    said = [re.findall(r"said (\d+)", report.log(f"test_it[{n}]")) for n in range(200)]
    assert said == [[str(n)] for n in range(200)]


@pytest.mark.parametrize(("jobs", "is_suggested"), [(1, False), (2, True)])
def test_xdist_is_suggested_if_a_core_was_idle(new_project, jobs, is_suggested):
    counts_every_suite_as_long = (
        "from repromatrix.run.measure import suite; suite.SECONDS_WORTH_SPREADING = 0\n"
        "from repromatrix.cli import main; main()"
    )
    project = new_project({"matrix.yaml": MATRIX, "tests/test_it.py": PASSES})
    report = project.run("-j", jobs, program=[sys.executable, "-c", counts_every_suite_as_long], expect=0)
    assert ("`--isolation xdist`" in report.progress) is is_suggested


@pytest.mark.parametrize("isolation", ["session", "xdist"])
def test_whatever_ends_the_process_has_its_outcome_and_the_rest_run(new_project, isolation):
    project = new_project(
        {
            "tests/test_1_aborts.py": "import os\nos.abort()",
            "tests/test_2_exits.py": "import sys\nsys.exit(0)",
            "tests/test_3_raises.py": "raise ValueError('on import')",
            "tests/test_4.py": """
                import ctypes, os, time
                def test_before(): pass
                def test_segfault(): ctypes.string_at(0)
                def test_exits(): os._exit(0)
                def test_hangs(): time.sleep(600)
                def test_stops(): __import__("pytest").exit("no data")
                def test_after(): pass
            """,
        }
    )
    report = project.run("--tests", "tests", "--timeout", "2", "--isolation", isolation, expect=1)
    assert report.outcomes() == {
        "test_1_aborts.py": "crash",
        "test_2_exits.py": "fail",
        "test_3_raises.py": "fail",
        "test_before": "pass",
        "test_segfault": "crash",
        "test_exits": "crash",
        "test_hangs": "timeout",
        "test_stops": "crash",
        "test_after": "pass",
    }
    assert report.by_name("message")["test_stops"] == "it stopped pytest: no data"
    assert "in test_hangs" in report.log("test_hangs")


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ({"tests/conftest.py": NEEDS_BOTH_TESTS}, "pass"),
        ({"tests/conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 1"}, "fail"),
        ({"tests/conftest.py": "import atexit, os\natexit.register(os.abort)"}, "crash"),
        ({"tests/conftest.py": "raise ValueError('no')"}, "fail"),
        ({"pytest.ini": "[pytest]\naddopts = --no-such-option"}, "error"),
        ({"tests/conftest.py": "import pytest\ndef pytest_sessionstart(): pytest.exit('no data')"}, "error"),
        ({"tests/test_it.py": "def helper(): pass"}, "not-run"),
        (
            {"tests/conftest.py": NEEDS_BOTH_TESTS, "tests/test_it.py": f"import os\n{PASSES}; os.abort()"},
            "not-run",
        ),
    ],
    ids=["gate passes", "gate fails", "crash at exit", "conftest", "option", "exit", "no test", "gate over a part"],
)
def test_what_belongs_to_no_test_is_a_result_named_for_the_suite(new_project, files, outcome):
    report = new_project({"matrix.yaml": MATRIX, "tests/test_it.py": PASSES, **files}).run()
    assert report.outcomes()["tests"] == outcome
    assert (report.exit_code == 0) == (outcome == "pass")


def test_a_test_whose_id_changes_after_a_crash_is_an_error(new_project):
    source = """
        import os, pytest
        def test_crash(): os.abort()
        @pytest.mark.parametrize("pid", [os.getpid()])
        def test_moving(pid): pass
    """
    report = new_project({"matrix.yaml": MATRIX, "tests/test_it.py": source}).run(expect=1)
    assert sorted(report.outcomes().values()) == ["crash", "error"]


def test_a_path_in_a_suite_stays_a_suite(new_project):
    project = new_project(ORDINARY)
    report = project.run("tests/test_main.py::test_device", "tests/check_first.py", expect=0)
    assert report.outcomes() == {"test_device": "pass", "test_leaves_state": "pass"}
    assert not (project.folder / "results/compatibility.md").exists()
    misspelt = project.run("tests/test_main.py::test_devise", expect=1)
    assert "test_device" in misspelt.by_name("message")["test_devise"]


def test_under_fork_a_suite_still_runs_no_script(new_project):
    outcomes = new_project(ORDINARY).run("--isolation", "fork", expect=1).outcomes()
    assert outcomes["test_sees_state"] == "fail"
    assert not {"script.py", "test_main.py", "unlisted.py"} & outcomes.keys()


def test_under_fork_a_suite_without_tests_reads_not_run(new_project):
    project = new_project({"matrix.yaml": f"repros: [a.py]\n{MATRIX}", "a.py": "print(1)", "tests/test_it.py": ""})
    assert project.run("--isolation", "fork").outcomes() == {"a.py": "pass", "tests": "not-run"}


def test_under_session_the_tests_among_repros_share_a_process(new_project):
    source = "import os\nseen = []\ndef test_a(): os.abort()\ndef test_b(): seen.append(1)\ndef test_c(): assert seen"
    project = new_project({"repro/test_it.py": source, "repro/script.py": "print(1)"})
    report = project.run("--isolation", "session", expect=1)
    assert report.outcomes() == {"test_a": "crash", "test_b": "pass", "test_c": "pass", "script.py": "pass"}


def test_repeats_are_whole_sessions(new_project, tmp_path):
    source = f"""
        import pathlib
        def test_first_time_only():
            pathlib.Path({str(tmp_path / "ran")!r}).touch(exist_ok=False)
        def test_always(): pass
    """
    report = new_project({"matrix.yaml": MATRIX, "tests/test_it.py": source}).run("--repeat", "2", expect=1)
    assert report.outcomes() == {"test_first_time_only": "flaky", "test_always": "pass"}
    assert report.by_name("runs")["test_always"] == 2


def test_resume_keeps_all_of_a_suite_or_nothing(new_project, tmp_path):
    calls = tmp_path / "calls"
    counting = f"def test_counts(): open({str(calls)!r}, 'a').write('x')"
    project = new_project({"matrix.yaml": MATRIX, "tests/test_1.py": counting, "tests/test_2.py": PASSES})
    project.run(expect=0)
    assert len(project.run("--resume", expect=0).results) == 3
    assert calls.read_text() == "x"
    project.write("tests/test_2.py", f"{PASSES}; assert False")
    assert project.run("--resume", expect=1).outcomes()["test_b"] == "fail"
    assert calls.read_text() == "xx"


def test_a_port_that_an_earlier_test_holds_still_fails_the_later_one(new_project):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        _, port = unused.getsockname()
    source = f"""
        import socket
        held = []
        def test_takes_it(): held.append(socket.create_server(("127.0.0.1", {port})))
        def test_wants_it(): socket.create_server(("127.0.0.1", {port}))
        def test_only_talks_of_it(): print("address already in use"); assert held
    """
    report = new_project({"matrix.yaml": MATRIX, "tests/test_it.py": source}).run("-j", "2", expect=1)
    assert report.outcomes() == {"test_takes_it": "pass", "test_wants_it": "fail", "test_only_talks_of_it": "pass"}
