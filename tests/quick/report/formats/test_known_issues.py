"""The entries that `report` writes are read back, and judge the run that they came from."""

from pathlib import Path

import pytest
from support.made_up_runs import cell, result, run

from repromatrix.report.formats.known_issues import render
from repromatrix.results.known_issues import load_known_issues
from repromatrix.stack.observed import fields

OLD = cell(torch="2.3.1+cu121")
NEW = cell(torch="2.10.0+cu128")
OLD_GPU = cell(torch="2.3.1+cu121", cuda="12.1")
NEW_GPU = cell(torch="2.10.0+cu128", cuda="12.8")
STACKS = [OLD, NEW, OLD_GPU, NEW_GPU]
EARLIER = "- {id: a, repro: earlier.py}"  # with no line break at its end


@pytest.fixture(autouse=True)
def _in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def issues_from(results):
    path = Path("known-issues.yaml")
    path.write_text(EARLIER + render(run(STACKS, results, known_issues={"a": {}})), encoding="utf-8")
    return load_known_issues(path)


def is_known(issues, stack, repro, message):
    return issues.issue_for(repro, "fail", message, fields(stack.observed)) is not None


@pytest.mark.parametrize("failing", [[OLD], [OLD, OLD_GPU], [OLD_GPU, NEW_GPU], [OLD, NEW_GPU], STACKS])
def test_the_entries_cover_only_the_stacks_that_failed(failing):
    results = [result(stack, "a.py", "fail" if stack in failing else "pass", "boom") for stack in STACKS]
    issues = issues_from(results)
    assert [stack for stack in STACKS if is_known(issues, stack, "a.py", "boom")] == failing
    assert not is_known(issues, cell(torch="2.1.0"), "a.py", "boom")


@pytest.mark.parametrize(
    ("stored", "next_time"),
    [
        ("AssertionError: 16 NaN values (of 20) [a|b]", "AssertionError: 3 NaN values (of 21) [a|b]"),
        ("OSError: <site-packages>/lib.so: undefined", "OSError: /opt/site/lib.so: undefined"),
        ("KeyError: '***' in ${HOME}/x # é\tno", "KeyError: 'secret' in /home/me/x # é\tno"),
        ("ValueError: nothing in . or in '~'", "ValueError: nothing in /work/ours or in '/home/me'"),
        ("OSError: No such file: 'data.txt'", "OSError: No such file: '/work/ours/data.txt'"),
        ("ValueError: " + "long " * 200, "ValueError: " + "long " * 300),
    ],
)
def test_the_match_finds_that_failure_again_and_no_other(stored, next_time):
    issues = issues_from([result(OLD, "a.py", "fail", stored)])
    assert is_known(issues, OLD, "a.py", next_time)
    assert not is_known(issues, OLD, "a.py", "TypeError: another")


@pytest.mark.parametrize(("case", "neighbour"), [("[a*]", "[ab]"), ("[1]", "[10]"), ("[x: '?' #]", "[x: 'y' #]")])
def test_an_entry_covers_its_own_case_alone(case, neighbour):
    issues = issues_from([result(OLD, f"test_a.py::test{case}", "fail", "boom")])
    assert is_known(issues, OLD, f"test_a.py::test{case}", "boom")
    assert not is_known(issues, OLD, f"test_a.py::test{neighbour}", "boom")


def test_errors_and_known_failures_get_no_entry():
    results = [result(OLD, "b.py", "error", "no module"), result(OLD, "c.py", "fail", "boom", known="a")]
    assert [entry.id for entry in issues_from(results).entries] == ["a"]


def test_an_id_is_the_tests_name_even_if_its_path_has_brackets():
    issues = issues_from([result(OLD, "s[1]/test_b.py::TestB::test_odd_size[x::y]", "fail", "boom")])
    assert [entry.id for entry in issues.entries] == ["a", "odd-size"]
