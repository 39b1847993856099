import logging
from dataclasses import replace

import pytest

from repromatrix.errors import InputError
from repromatrix.incell.wire import Outcome
from repromatrix.results.known_issues import load_known_issues
from repromatrix.results.records import Result
from repromatrix.util import patterns

ISSUES = """\
- id: elsewhere
  repro: repro/other.py
  match: NOT_SUPPORTED
- id: old-blas
  repro: repro/test_gemm.py
  match: CUBLAS_STATUS_\\w+
  where: {rocblas: <4, torch: 2.10}
  link: https://example.org/1
  workaround: Use a newer
    rocBLAS.
"""
AFFECTED = {"rocblas": "3.1.0", "torch": "2.10.0"}
OTHER = {"rocblas": "3.1.0", "torch": "2.1.0"}
FAILURE = Result("cell", "stack", "repro/test_gemm.py::test[a]", "source", "fail", "E: CUBLAS_STATUS_NOT_SUPPORTED")


def load(folder, text, encoding="utf-8"):
    (folder / "known-issues.yaml").write_text(text, encoding)
    return load_known_issues(folder / "known-issues.yaml")


@pytest.mark.parametrize(
    ("changes", "fields", "marks"),
    [
        ({"outcome": "fail"}, AFFECTED, ("old-blas", None, None)),
        ({"outcome": "crash"}, AFFECTED, ("old-blas", None, None)),
        ({"outcome": "timeout"}, AFFECTED, ("old-blas", None, None)),
        ({"outcome": "flaky"}, AFFECTED, ("old-blas", None, None)),
        ({}, OTHER, (None, "old-blas", None)),
        ({"repro": "repro/third.py"}, AFFECTED, (None, "elsewhere", None)),
        ({"message": "AssertionError"}, AFFECTED, (None, None, None)),
        ({"outcome": "pass"}, AFFECTED, (None, None, "old-blas")),
        ({"outcome": "pass"}, OTHER, (None, None, None)),
        ({"outcome": "error", "known": "xfail"}, AFFECTED, (None, None, None)),
        ({"outcome": "skip"}, AFFECTED, (None, None, None)),
        ({"known": "xfail"}, AFFECTED, ("old-blas", None, None)),
        ({"known": "xfail"}, OTHER, ("xfail", None, None)),
        ({"known": "since-deleted", "message": ""}, AFFECTED, (None, None, None)),
    ],
)
def test_a_result_is_marked_as_known_a_lookalike_or_not_reproduced(tmp_path, changes, fields, marks):
    result = replace(FAILURE, **changes)
    judged = load(tmp_path, ISSUES).judge(result, fields)
    assert (judged.known, judged.looks_like, judged.not_reproduced) == marks
    assert judged.outcome == result.outcome


@pytest.mark.parametrize(
    ("glob", "covers"),
    [
        ("repro/test_a.py", True),
        ("./repro/", True),
        ("*/test_?.py", True),
        ("repro/test_[ab].py", True),
        ("repro/test_a.py::Case", True),
        ("repro/test_a.py::Case::test_mv", True),
        ("repro/test_a.py::Case::test_mv[fp16-x/y::z]", True),
        ("repro/test_a.py::*[fp16-*]", True),
        ("*[fp16-*]", True),
        ("*[[]fp16-*]", True),
        ("*[fp32]*", False),
        ("repro/test_a.py::Case::test_m", False),
        ("repro/test_a.py::Case::test_m[uv]", False),
        ("repro/test_a.py::Case::test_mv[fp16-x", False),
        ("repro/test", False),
    ],
)
def test_a_glob_covers_a_test_by_folder_file_class_name_or_case(tmp_path, glob, covers):
    result = replace(FAILURE, repro="repro/test_a.py::Case::test_mv[fp16-x/y::z]")
    issues = load(tmp_path, f"- {{id: a, repro: '{glob}'}}")
    expected = "a" if covers else None
    assert issues.judge(result, {}).known == expected


@pytest.mark.parametrize(
    ("repro", "generic_message", "looks_like"),
    [("a.py", True, "segfault"), ("b.py", True, None), ("b.py", False, "segfault")],
)
def test_a_generic_message_looks_only_like_an_issue_of_the_same_repro(tmp_path, repro, generic_message, looks_like):
    issues = load(tmp_path, "- {id: segfault, repro: a.py, match: SIGSEGV, where: torch=2.10}")
    crash = replace(FAILURE, repro=repro, outcome="crash", message="SIGSEGV")
    judged = issues.judge(crash, OTHER, generic_message=generic_message)
    assert judged.known is None
    assert judged.looks_like == looks_like


def test_the_notes_hold_each_issues_link_and_workaround(tmp_path):
    assert load(tmp_path, ISSUES).notes() == {
        "elsewhere": {"link": None, "workaround": None},
        "old-blas": {"link": "https://example.org/1", "workaround": "Use a newer rocBLAS."},
    }


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ISSUES.replace("\n", "\r\n"), "utf-16"),
        ("issues:\n" + ISSUES.replace("match", "Match"), "utf-8"),
        (ISSUES.replace("{rocblas: <4, torch: 2.10}", "rocBLAS < 4, torch = 2.10"), "utf-8"),
        (ISSUES.replace("{rocblas: <4, torch: 2.10}", "[rocblas<4, torch=2.10]"), "utf-8"),
        (ISSUES.replace("match: NOT", "match: |\n    NOT"), "utf-8"),
    ],
    ids=["saved on Windows", "under a heading", "where as text", "where as a list", "match as a block"],
)
def test_other_spellings_mean_the_same_as_the_clean_file(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding) == load(tmp_path, ISSUES)


def test_no_file_and_an_empty_file_hold_no_issues(tmp_path):
    assert load_known_issues(tmp_path / "known-issues.yaml").entries == ()
    assert load(tmp_path, "# none yet\n").entries == ()


def test_a_misnamed_file_is_not_ignored(tmp_path):
    (tmp_path / "known_issues.yml").write_text(ISSUES)
    with pytest.raises(InputError, match="Rename"):
        load_known_issues(tmp_path / "known-issues.yaml")


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("  were: torch<2", "Did you mean 'where'?"),
        ("  where: rocblass!=4", "Did you mean 'rocblas'?"),
        ("  where: zluda=ture", "Did you mean 'true'?"),
        ("  where:", "empty"),
        ("  match:", "has no value"),
        ("  match: gemm(", "not a regular expression"),
        ("  match: a|", "every message"),
        ("  match: error #3", "starts a comment"),
        ("  match: RuntimeError: no", "in quotes"),
        ('  match: "\\d+"', "single quotes"),
        ('  match: "\\bnan"', "single quotes"),
        ("  match: no\u00a0kernel", "non-breaking"),
        ("  match: 'no\u00a0kernel'", "hidden character"),
        ("  id: b", "put '- ' before it"),
        ("- {id: a, repro: b.py}", "repeated"),
        ("- {id: xfail, repro: b.py}", "Choose another"),
        ("- {id: b}", "no 'repro'"),
        ("- just words", "is a map"),
    ],
)
def test_a_wrong_entry_gets_its_line(tmp_path, rest, words):
    with pytest.raises(InputError) as raised:
        load(tmp_path, f"- id: a\n  repro: a.py\n{rest}\n")
    assert str(raised.value).startswith(f"{tmp_path / 'known-issues.yaml'}:3: ")
    assert words in raised.value.cause


@pytest.mark.parametrize("repro", ["own.py", "unrelated.py"])
def test_a_match_that_takes_too_long_leaves_the_failure_new_and_is_named(tmp_path, monkeypatch, caplog, repro):
    monkeypatch.setattr(patterns, "SECONDS_IN_RESERVE", 0.05)
    monkeypatch.setattr(logging.getLogger("repromatrix"), "propagate", True)
    issues = load(tmp_path, r"- {id: oom, repro: own.py, match: '(\w+ ?)+ out of memory'}")
    judged = issues.judge(replace(FAILURE, repro=repro, message="a" * 60), {})
    assert judged.is_new
    assert judged.looks_like is None
    assert "the match of the known issue 'oom' takes too long" in caplog.text


def test_slow_messages_of_other_repros_do_not_cost_an_issue_its_own_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_IN_RESERVE", 0.05)
    monkeypatch.setattr(patterns, "MOST_OVERRUNS", 1)
    issues = load(tmp_path, r"- {id: oom, repro: own.py, match: '(\w+ ?)+ out of memory'}")
    issues.judge(replace(FAILURE, repro="unrelated.py", message="a" * 60), {})
    assert issues.judge(replace(FAILURE, repro="own.py", message="CUDA out of memory"), {}).known == "oom"


@pytest.mark.parametrize(
    ("repro", "outcome", "message", "issue"),
    [
        ("a.py::test_x", "fail", "ValueError: old bug", "old"),
        ("a.py::test_x", "fail", "RuntimeError: leaked memory", None),
        ("a.py::test_x", "error", "ValueError: old bug", None),
        ("a.py", "fail", "ValueError: old bug", None),
    ],
)
def test_one_failure_is_judged_under_the_name_that_is_given(tmp_path, repro, outcome, message, issue):
    issues = load(tmp_path, "- {id: old, repro: 'a.py::test_x', match: old bug}")
    assert issues.issue_for(repro, Outcome(outcome), message, {}) == issue
