import pytest
from support.made_up_runs import cell, result

from repromatrix.report.marks import roll_up

GPU = cell(torch="2.9.1", cuda="12.8", driver="580.65.06", gpu="NVIDIA H100")


def made_up_case(number, kind):
    """Return a result of one kind: an outcome, "known" for a known failure, or "idle" for a pass without the GPU."""
    repro = f"a.py::{number}"
    if kind == "known":
        return result(GPU, repro, "fail", known="nan")
    if kind == "idle":
        return result(GPU, repro, used_gpu=False)
    return result(GPU, repro, kind)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("pass pass", "2/2 pass"),
        ("pass skip", "1/1 pass*"),
        ("skip skip", "skip"),
        ("pass not-run not-run", "2 not run"),
        ("pass error", "1 ERROR"),
        ("known error", "1 ERROR, 1 known"),
        ("pass known skip", "1/2 known*"),
        ("pass known crash", "2/3 FAIL"),
        ("flaky error not-run", "1/1 FAIL*"),
        ("pass idle", "1/2 no GPU"),
        ("idle", "pass, no GPU"),
        ("timeout", "TIMEOUT"),
        ("", "not run"),
    ],
)
def test_a_roll_up_hides_no_failure_and_counts_only_what_was_measured(kinds, expected):
    cases = [made_up_case(number, kind) for number, kind in enumerate(kinds.split())]
    assert roll_up(cases).text == expected
