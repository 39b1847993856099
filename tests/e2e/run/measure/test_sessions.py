"""A failure of pytest's session is a result. A gate is judged over the whole suite, or is said not to be judged."""

import sys

import pytest

PASSES = "def test_a(): pass\ndef test_b(): pass"
ISOLATIONS = ["fork", "fresh", "xdist"]
ONLY_THIS_SUITE = "[pytest]"  # folders that share a configuration share a session
NEEDS_TWO_TESTS = """
ran = []
def pytest_runtest_logfinish(nodeid): ran.append(nodeid)
def pytest_sessionfinish(session):
    if len(ran) < 2: session.exitstatus = 1
"""
NEEDS_AN_IMPORT = """
import sys
def pytest_sessionfinish(session):
    if "test_slow" not in sys.modules: session.exitstatus = 1
"""
EXITS_WITH_3 = "import atexit, os\natexit.register(os._exit, 3)\n"

BAD_ENDINGS = {
    "hook_raises": {"conftest.py": "def pytest_sessionfinish(): raise RuntimeError('leaked GPU memory')"},
    "hook_sets_status": {"conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 1"},
    "unraisable": {
        "pytest.ini": "[pytest]\nfilterwarnings = error",
        "test_it.py": """
            import gc
            class Cycle:
                def __del__(self): raise RuntimeError("in __del__")
            def test_a():
                gc.collect()
                cycle = Cycle()
                cycle.me = cycle
        """,
    },
    "aborts_at_exit": {"test_it.py": "import atexit, os\ndef test_a(): atexit.register(os.abort)"},
    "exits_with_3": {"test_it.py": "import atexit, os\ndef test_a(): atexit.register(os._exit, 3)"},
    "deselected_file_exits": {
        "pytest.ini": "[pytest]\naddopts = -k 'not slow'",
        "test_other.py": f"{EXITS_WITH_3}def test_slow(): pass",
    },
    "skipped_file_exits": {"test_other.py": f"{EXITS_WITH_3}import pytest\npytest.importorskip('absent')"},
}
GOOD_ENDINGS = {
    "gate_needs_all": {"conftest.py": NEEDS_TWO_TESTS, "test_it.py": PASSES},
    "gate_needs_an_import": {
        "pytest.ini": "[pytest]\naddopts = -k 'not slow'",
        "conftest.py": NEEDS_AN_IMPORT,
        "test_slow.py": PASSES,
    },
}


@pytest.fixture(scope="module", params=ISOLATIONS)
def report(request, new_project):
    project = new_project({})
    folders = {**BAD_ENDINGS, **GOOD_ENDINGS}
    for folder, files in folders.items():
        for name, text in {"pytest.ini": ONLY_THIS_SUITE, "test_it.py": "def test_a(): pass", **files}.items():
            project.write(f"{folder}/{name}", text)
    return project.run(*folders, "--isolation", request.param, expect=1)


@pytest.mark.parametrize("folder", BAD_ENDINGS)
def test_a_session_that_ends_badly_is_a_failure(report, results_in, folder):
    outcomes = set(results_in(report, folder).values())
    assert outcomes - {"pass", "skip", "not-run"} == {"crash" if folder == "aborts_at_exit" else "fail"}


def test_the_tests_of_a_failed_session_keep_their_own_results(report, results_in):
    assert results_in(report, "hook_raises") == {"": "fail", "test_it.py::test_a": "pass"}
    assert "leaked GPU memory" in results_in(report, "hook_raises", "message")[""]


def test_a_hook_that_needs_every_test_sees_every_test(report, results_in):
    assert set(results_in(report, "gate_needs_all").values()) == {"pass"}


def test_a_gate_sees_the_import_of_a_file_that_gives_no_tests(report, results_in):
    assert set(results_in(report, "gate_needs_an_import").values()) == {"pass", "not-run"}


def test_a_session_that_fails_after_a_scripts_uncalled_test_is_not_told_as_the_scripts_own_failure(new_project):
    files = {
        "conftest.py": "def pytest_unconfigure(): raise RuntimeError('leaked')",
        "script.py": "def test_a(): pass\nprint('loaded')",
    }
    report = new_project(files).run("script.py", expect=1)
    assert report.outcomes() == {"test_a": "pass", "script.py": "fail"}
    message = report.by_name("message")["script.py"]
    assert message == "pytest ran the script's tests, and then failed: RuntimeError: leaked"


def test_a_test_that_stops_pytest_does_not_hang_its_worker(new_project, results_in):
    project = new_project({"test_it.py": "import pytest\ndef test_a(): pytest.exit('stop')\ndef test_b(): pass"})
    outcomes = results_in(project.run("test_it.py", "--isolation", "xdist", expect=1), "test_it.py")
    assert (outcomes["test_a"], outcomes["test_b"]) == ("crash", "pass")


COVERED_SUITES = {
    "whole": "def test_g(): whole_library.g()",
    "partial": "def test_g(): pass",
    "crashing": "import os\ndef test_g():\n    crashing_library.g()\n    os.abort()",
}


def run_with_coverage(new_project, folders, *options):
    """Run suites that each demand full coverage of two functions, and call them from different files."""
    project = new_project({})
    for folder in folders:
        library = f"{folder}_library"
        project.write(f"{folder}/pytest.ini", f"[pytest]\naddopts = --cov={library} --cov-fail-under=100")
        project.write(f"{folder}/{library}.py", "def f():\n    return 1\ndef g():\n    return 2")
        project.write(f"{folder}/test_f.py", f"import {library}\ndef test_f(): {library}.f()")
        project.write(f"{folder}/test_g.py", f"import {library}\n{COVERED_SUITES[folder]}")
    return project.run(*folders, "--interpreter", sys.executable, *options, expect=1)


@pytest.fixture(scope="module")
def covered(new_project):
    return run_with_coverage(new_project, COVERED_SUITES)


def test_a_coverage_gate_is_judged_under_xdist(new_project, results_in):
    report = run_with_coverage(new_project, ["partial"], "--isolation", "xdist")
    assert results_in(report, "partial") == {"": "fail", "test_f.py::test_f": "pass", "test_g.py::test_g": "pass"}


def test_a_coverage_gate_passes_over_the_whole_suite(covered, results_in):
    assert set(results_in(covered, "whole").values()) == {"pass"}


def test_a_coverage_gate_that_plain_pytest_fails_is_a_failure(covered, results_in):
    assert results_in(covered, "partial") == {"": "fail", "test_f.py::test_f": "pass", "test_g.py::test_g": "pass"}


def test_a_gate_that_lacks_a_crashed_test_is_not_judged(covered, results_in):
    outcomes = results_in(covered, "crashing")
    assert outcomes == {"": "not-run", "test_f.py::test_f": "pass", "test_g.py::test_g": "crash"}
    assert "not judged" in results_in(covered, "crashing", "message")[""]


def test_a_failed_session_fails_the_run_and_its_resumption(new_project):
    project = new_project({"tests/test_it.py": BAD_ENDINGS["exits_with_3"]["test_it.py"]})
    project.run("tests", expect=1)
    project.run("tests", "--resume", expect=1)
