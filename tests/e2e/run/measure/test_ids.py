"""Tests keep their ids: a rerun command runs the test that it names, and a known issue covers what it matches."""

import re
import shlex

import pytest

SECRETS = {"TEACHER": "gpt2", "STUDENT": "bert"}
CALLS_ITS_TESTS = """
def test_good(): pass
def test_bad(): raise ValueError("old bug")
if __name__ == "__main__":
    test_good()
    test_bad()
"""
HANDS_OVER = """
import unittest
class T(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self): raise ValueError("old bug")
unittest.main()
"""
NAMED_FILES = {
    "matrix.yaml": "{passenv: [TEACHER, STUDENT], matrix: {torch: 2.5.1}}",
    "calls.py": CALLS_ITS_TESTS,
    "hands_over.py": HANDS_OVER,
    "test_masked.py": """
        import pytest
        @pytest.mark.parametrize("model", ["gpt2", "bert"])
        def test_model(model): assert model != "gpt2"
    """,
    "test_path.py": """
        import pathlib, pytest
        @pytest.mark.parametrize("path", [str(pathlib.Path(__file__).with_name("data.bin"))])
        def test_path(path): assert 0
    """,
}
KNOWN_FILES = {
    "known-issues.yaml": """
        - {id: called, repro: "repro/test_calls.py::test_bad", match: old bug}
        - {id: other-test, repro: "repro/test_other.py::test_good", match: old bug}
        - {id: handed-over, repro: "repro/hands_over.py::T::test_bad", match: old bug}
        - {id: whole-file, repro: repro/only_tests.py, match: old bug}
        - {id: first, repro: repro/test_twice.py, match: old bug}
    """,
    "repro/test_calls.py": CALLS_ITS_TESTS,
    "repro/test_other.py": CALLS_ITS_TESTS,
    "repro/hands_over.py": HANDS_OVER,
    "repro/only_tests.py": "def test_bad(): raise ValueError('old bug')",
    "repro/test_twice.py": """
        import pytest, unittest
        @pytest.fixture
        def leaks():
            yield
            raise RuntimeError("NEW: leaked memory")
        def test_once(): raise ValueError("old bug")
        def test_teardown(leaks): raise ValueError("old bug")
        class T(unittest.TestCase):
            def test_subtests(self):
                for message in ("old bug", "NEW bug"):
                    with self.subTest(message): raise ValueError(message)
    """,
}


def outcomes_by_id(report):
    return {result["repro"]: result["outcome"] for result in report.results}


def test_one_test_of_a_script_runs_without_its_main_block(new_project):
    names = ["calls.py::test_good", "calls.py::test_typo", "hands_over.py::T::test_bad"]
    report = new_project(NAMED_FILES).run(*names, expect=1, **SECRETS)
    assert outcomes_by_id(report) == dict(zip(names, ["pass", "error", "fail"], strict=True))


@pytest.mark.parametrize(("file", "outcomes"), [("test_masked.py", ["fail", "pass"]), ("test_path.py", ["fail"])])
def test_the_rerun_command_of_a_masked_test_runs_that_test_alone(new_project, file, outcomes):
    project = new_project(NAMED_FILES)
    printed = project.call("run", file, expect=1, **SECRETS).stdout
    first = outcomes_by_id(project.report())
    assert sorted(first.values()) == outcomes

    (command,) = re.findall("rerun: repromatrix run (.*)", printed)
    again = project.run(*shlex.split(command), expect=1, **SECRETS)
    assert outcomes_by_id(again) == {test: outcome for test, outcome in first.items() if outcome == "fail"}


@pytest.fixture(scope="module")
def judged(new_project):
    return new_project(KNOWN_FILES).run("repro", expect=1)


@pytest.mark.parametrize(
    ("repro", "issue"),
    [
        ("test_calls.py", "called"),
        ("test_other.py", None),
        ("hands_over.py::T::test_bad", "handed-over"),
        ("only_tests.py::test_bad", "whole-file"),
        ("test_twice.py::test_once", "first"),
    ],
)
def test_a_known_issue_follows_the_test_that_it_names(judged, results_in, repro, issue):
    assert results_in(judged, "repro")[repro] == "fail"
    assert results_in(judged, "repro", "known")[repro] == issue


@pytest.mark.parametrize("test", ["test_teardown", "T::test_subtests"])
def test_a_second_failure_is_new(judged, results_in, test):
    assert results_in(judged, "repro/test_twice.py", "known")[test] is None
    assert "NEW" in results_in(judged, "repro/test_twice.py", "message")[test]
