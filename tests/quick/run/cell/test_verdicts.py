import pytest

from repromatrix.incell.wire import JobKind, Outcome
from repromatrix.run.cell.verdicts import Verdict, combine, judge

ENDED = {"began": True, "code": 0, "stopped": None, "log": "", "forked": True, "used_gpu": False, "seconds": 1.0}
PASSED = {"finding": {"outcome": "pass", "message": ""}}


@pytest.mark.parametrize(
    ("kind", "ended", "outcome", "message"),
    [
        ("script", {}, "pass", ""),
        ("script", {"code": 2}, "fail", "exit status 2"),
        ("script", {"code": 1, "finding": {"outcome": "error", "message": "no module"}}, "error", "no module"),
        ("script", {"code": -11}, "crash", "SIGSEGV"),
        ("script", {"code": -40}, "crash", "signal 40"),
        ("script", {"code": -9, "stopped": "timeout"}, "timeout", "no result after 120 s"),
        ("script", {"code": -9, "stopped": "memory"}, "crash", "killed for memory: it held more than 512M"),
        ("script", {"stopped": "parent"}, "crash", "its parent process was killed"),
        ("test", PASSED, "pass", ""),
        ("test", {**PASSED, "code": -6}, "crash", "SIGABRT"),
        ("test", {}, "crash", "exit status 0 with no verdict"),
        ("test", {"pytest_status": 4, "log": "error: -z\nmore"}, "error", "pytest could not run: error: -z"),
        ("test", {"pytest_status": 4, "log": "ERROR: usage: x\nerror: -z"}, "error", "pytest could not run: error: -z"),
    ],
)
def test_how_a_process_ended_gives_its_outcome_and_message(kind, ended, outcome, message):
    verdict = judge({**ENDED, **ended}, JobKind(kind), 120, 2**29)
    assert (verdict.outcome, verdict.message, verdict.passes) == (outcome, message, int(outcome == "pass"))


def test_exit_0_from_a_python_that_never_began_is_no_pass():
    ended = {name: value for name, value in ENDED.items() if name != "began"}
    assert judge(ended, JobKind.SCRIPT, 1, 1).outcome == "error"


@pytest.mark.parametrize(
    ("outcomes", "outcome", "log"),
    [
        ("pass pass", "pass", "0"),
        ("fail fail", "fail", "0"),
        ("pass fail pass", "flaky", "1"),
        ("fail crash", "flaky", "0"),
        ("fail error", "error", "1"),
    ],
)
def test_repeats_combine_into_one_verdict_with_the_most_telling_log(outcomes, outcome, log):
    repeats = []
    for number, name in enumerate(outcomes.split()):
        repeats.append(Verdict(Outcome(name), log=str(number), runs=1, passes=int(name == "pass")))
    verdict = combine(repeats)
    assert (verdict.outcome, verdict.log) == (outcome, log)
    assert (verdict.runs, verdict.passes) == (len(repeats), outcomes.count("pass"))


def test_the_gpu_counts_as_used_only_if_every_repeat_used_it():
    used = Verdict(Outcome.PASS, used_gpu=True)
    assert combine([used, used]).used_gpu
    assert not combine([used, Verdict(Outcome.PASS)]).used_gpu


@pytest.mark.parametrize("used", [True, False])
def test_a_crash_that_left_no_trace_has_no_say_on_the_gpu(used):
    verdict = combine([Verdict(Outcome.CRASH), Verdict(Outcome.PASS, used_gpu=used)])
    assert (verdict.outcome, verdict.used_gpu) == ("flaky", used)
    assert combine([Verdict(Outcome.CRASH), Verdict(Outcome.CRASH)]).may_hide_gpu_use
