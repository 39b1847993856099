from dataclasses import replace

import pytest

from repromatrix.errors import InputError
from repromatrix.results.known_issues import load_known_issues
from repromatrix.results.records import Result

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
        *(({"outcome": kind}, AFFECTED, ("old-blas", None, None)) for kind in ("fail", "crash", "timeout", "flaky")),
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
def test_judge(tmp_path, changes, fields, marks):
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
def test_globs(tmp_path, glob, covers):
    result = replace(FAILURE, repro="repro/test_a.py::Case::test_mv[fp16-x/y::z]")
    assert load(tmp_path, f"- {{id: a, repro: '{glob}'}}").judge(result, {}).known == ("a" if covers else None)


def test_notes(tmp_path):
    assert load(tmp_path, ISSUES).notes() == {
        "elsewhere": {"link": None, "workaround": None},
        "old-blas": {"link": "https://example.org/1", "workaround": "Use a newer rocBLAS."},
    }


def test_other_spellings_mean_the_same(tmp_path):
    clean = load(tmp_path, ISSUES)
    assert load(tmp_path, ISSUES.replace("\n", "\r\n"), "utf-16") == clean
    assert load(tmp_path, "issues:\n" + ISSUES.replace("match", "Match")) == clean
    assert load(tmp_path, ISSUES.replace("{rocblas: <4, torch: 2.10}", "rocBLAS < 4, torch = 2.10")) == clean
    assert load(tmp_path, ISSUES.replace("{rocblas: <4, torch: 2.10}", "[rocblas<4, torch=2.10]")) == clean
    assert load(tmp_path, ISSUES.replace("match: NOT", "match: |\n    NOT")) == clean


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
