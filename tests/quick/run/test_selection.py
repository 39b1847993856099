from support.made_up_runs import cell, result, run

from repromatrix.results.records import Absence
from repromatrix.run.selection import failures_of

CELL = cell(torch="2.5.1")
FAILED = ("fail", "no")
PASSED = ("pass", "")
STOPPED = ("not-run", Absence.STOPPED)
PENDING = ("not-run", Absence.PENDING)


def failures_after(*oldest_first):
    runs = [run([CELL], [result(CELL, name, *verdict) for name, verdict in one.items()]) for one in oldest_first]
    return failures_of(reversed(runs)).get(CELL.id, set())


def test_a_failure_that_later_runs_did_not_reach_still_counts():
    whole = {"t.py::a": FAILED, "t.py::b": FAILED, "t.py::c": PASSED, "u.py::d": FAILED}
    first = {"t.py::a": FAILED, "t.py::b": STOPPED, "t.py::c": STOPPED, "u.py": STOPPED}
    interrupted = {"t.py::a": PASSED, "t.py::b": PENDING, "u.py::d": PENDING}
    assert failures_after(whole, first) == {"t.py::a", "t.py::b", "u.py::d"}
    assert failures_after(whole, first, interrupted) == {"t.py::b", "u.py::d"}


def test_a_failure_that_has_passed_since_does_not_come_back():
    assert failures_after({"t.py::a": FAILED}, {"t.py::a": PASSED}, {"t.py::a": STOPPED}) == set()
