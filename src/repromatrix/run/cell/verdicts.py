"""From how a process ended to an outcome. A pass needs positive evidence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repromatrix.incell.wire import By, Finding, JobKind, Outcome, Read, Report, StopReason, name_of_crash
from repromatrix.matrix.settings import Isolation
from repromatrix.results.records import FAILURES, MEASURED
from repromatrix.results.samples import Sample
from repromatrix.util.text import last_line

PYTEST_INTERRUPTED = 2
PYTEST_COULD_NOT_RUN = (3, 4)  # its exit codes for an internal error, and for bad options
_PYTEST_USAGE = "ERROR: usage:"  # the complaint itself follows


@dataclass(frozen=True)
class Verdict:
    """What one repro got, before it is masked, judged against the known issues and stored."""

    outcome: Outcome
    message: str = ""
    generic_message: bool = False  # unrelated repros end with this message too
    xfail: bool = False
    also: Sequence[str] = ()  # the messages of its further failures
    raised_in: Sequence[str] = ()  # a script's tests that the failure came from
    is_gate: bool = False  # a plugin or a hook failed the session
    isolation: Isolation | None = None
    used_gpu: bool = False
    seconds: float = 0.0
    log: str = ""
    runs: int = 0
    passes: int = 0
    threads: int | None = None
    reads: frozenset[tuple[Read, str]] | None = None  # without these, --resume runs it again
    samples: Sequence[Sample] = ()  # one for each of its runs that passed, and that gave something to compare

    @property
    def may_hide_gpu_use(self) -> bool:
        """A quick crash leaves no trace of whether it had opened the GPU."""
        return self.outcome is Outcome.CRASH and not self.used_gpu


def judge(report: Report, kind: JobKind, timeout: float, memory: int) -> Verdict:
    """Judge how a job ended, or one of the tests in it."""
    verdict = _seen_from_outside(report, timeout, memory) or _said_from_inside(report, kind)
    log = report["log"]
    if report.get("refreshed"):
        log = f"[repromatrix: run in a new interpreter, because {report['refreshed']}]\n{log}"
    reads = report.get("reads")
    return replace(
        verdict,
        isolation=_isolation(report, kind),
        used_gpu=report["used_gpu"],
        seconds=report["seconds"],
        log=log,
        runs=1,
        passes=int(verdict.outcome is Outcome.PASS),
        threads=report.get("threads"),
        reads=None if reads is None else frozenset((how, path) for how, path in reads),
    )


def sampled(verdict: Verdict, report: Report, by: By | None) -> Verdict:
    """Add what the run gave to compare. Values count in any run, so that `diff --strict` has them."""
    sample = Sample(report["log"] if by else None, report.get("work"), report.get("values", {}))
    if verdict.outcome is not Outcome.PASS or not (by or sample.values):
        return verdict
    return replace(verdict, samples=[sample])


def of_session(report: Report) -> Verdict | None:
    """Return how a session of pytest failed after its tests, if it did."""
    code = report.get("code", 0)
    has_ended_its_tests = "finding" in report or "pytest_status" in report
    if "session" in report:
        verdict = _of_finding(report["session"])
    elif code > 0 and has_ended_its_tests:
        verdict = Verdict(Outcome.FAIL, f"exit status {code} after the tests", generic_message=True)
    elif code < 0 and "finding" not in report and has_ended_its_tests:  # with a finding, the crash is that test's
        verdict = Verdict(Outcome.CRASH, name_of_crash(code), generic_message=True)
    else:
        return None
    return replace(verdict, log=report["log"], runs=1)


def of_end_of_suite(report: Report, as_a_job: Verdict) -> Verdict | None:
    """Return how a suite's process failed outside its tests, if it did: between two of them, or after the last."""
    if report["stopped"] or report.get("code", 0) < 0:
        return as_a_job
    if failure := of_session(report):
        return failure
    if report.get("code"):
        return replace(as_a_job, outcome=Outcome.CRASH, message=f"exit status {report['code']} between two tests")
    return None


def of_uncollected_suite(report: Report, as_a_job: Verdict) -> Verdict:
    """Return why a suite's process ended before it had listed the tests."""
    is_unexplained = as_a_job.outcome is Outcome.CRASH and as_a_job.generic_message and report.get("code") == 0
    if is_unexplained and "pytest_status" in report:  # such as after --help, or pytest.exit() in a hook
        message = f"pytest ended before it ran a test: {_pytest_complaint(report['log'])}"
        return replace(as_a_job, outcome=Outcome.ERROR, message=message, generic_message=False)
    return as_a_job


def of_unstarted_test(report: Report, as_a_job: Verdict) -> Verdict:
    """Return the verdict of a test that a suite's process was to run, and did not."""
    if report.get("selected") and report.get("pytest_status") == 0:
        return Verdict(Outcome.ERROR, "pytest did not call the test; see its options", log=as_a_job.log)
    return replace(as_a_job, outcome=Outcome.ERROR, reads=None, passes=0)


def gravest(runs: Sequence[Verdict]) -> Verdict:
    """Return one verdict for a test that a script ran several times, perhaps with other settings each time."""
    shown = min(runs, key=_how_telling)
    also: list[str] = []
    for run in runs:
        if run.outcome in FAILURES and not run.xfail:
            also += [run.message, *run.also]
    return replace(shown, also=[message for message in also if message != shown.message])


def combine(repeats: Sequence[Verdict]) -> Verdict:
    """Return one verdict for the repeats of a repro, with the message and log of the most telling one."""
    if len(repeats) == 1:
        return repeats[0]
    shown = gravest(repeats)
    outcomes = Counter(repeat.outcome for repeat in repeats)
    if len(outcomes) > 1 and shown.outcome is not Outcome.ERROR:
        mix = ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items())
        shown = replace(shown, outcome=Outcome.FLAKY, message=shown.message or mix)

    witnesses = [repeat for repeat in repeats if repeat.outcome in MEASURED and not repeat.may_hide_gpu_use]
    reads = [repeat.reads for repeat in repeats if repeat.reads]
    return replace(
        shown,
        runs=sum(repeat.runs for repeat in repeats),
        samples=[sample for repeat in repeats for sample in repeat.samples],
        passes=sum(repeat.passes for repeat in repeats),
        used_gpu=all(repeat.used_gpu for repeat in witnesses or [shown]),
        seconds=sum(repeat.seconds for repeat in repeats) / len(repeats),
        reads=frozenset().union(*reads) if len(reads) == len(repeats) else None,
    )


def _how_telling(verdict: Verdict) -> int:
    """Rank an error first, then a failure, an expected failure, a pass and the rest."""
    if verdict.outcome is Outcome.ERROR:
        return 0
    if verdict.outcome in FAILURES:
        return 2 if verdict.xfail else 1
    return 3 if verdict.outcome is Outcome.PASS else 4


def _seen_from_outside(report: Report, timeout: float, memory: int) -> Verdict | None:
    """Return what the supervisor saw, which outranks anything that the process said of itself."""
    stopped = report["stopped"]
    if stopped == StopReason.TIMEOUT:
        return Verdict(Outcome.TIMEOUT, f"no result after {timeout:g} s", generic_message=True)
    if stopped == StopReason.MEMORY:
        return Verdict(Outcome.CRASH, f"killed for memory: it held more than {_size(memory)}")
    if stopped == StopReason.PARENT:
        return Verdict(Outcome.CRASH, "its parent process was killed")
    if report.get("code", 0) < 0:
        return Verdict(Outcome.CRASH, name_of_crash(report["code"]), generic_message=True)
    if "began" not in report:
        return Verdict(Outcome.ERROR, f"the cell's Python did not start: {last_line(report['log'])}")
    return None


def _said_from_inside(report: Report, kind: JobKind) -> Verdict:
    if "test" in report:
        verdict = _of_test(report)
    elif kind is JobKind.SCRIPT:
        verdict = _of_script(report)
    elif kind is JobKind.SESSION:
        return of_session(report) or _of_whole_session(report)
    else:
        verdict = _of_test(report)

    evidence = report.get("evidence")
    if evidence is None:
        return verdict
    # A GPU's fault stays, so it is still pending after the exception that reported it.
    has_own_failure = verdict.outcome in (*FAILURES, Outcome.ERROR) and not verdict.generic_message
    if evidence["outcome"] in (Outcome.FAIL, Outcome.SKIP) and has_own_failure:
        return verdict
    return _of_finding(evidence)


def _of_whole_session(report: Report) -> Verdict:
    if "finding" in report or report.get("pytest_status", PYTEST_INTERRUPTED) == PYTEST_INTERRUPTED:
        return Verdict(Outcome.NOT_RUN, "pytest cannot run all its files in one session")
    return Verdict(Outcome.PASS)


def _of_script(report: Report) -> Verdict:
    if report["code"] == 0:
        return Verdict(Outcome.PASS)
    if report.get("finding"):
        return _of_finding(report["finding"])
    return Verdict(Outcome.FAIL, f"exit status {report['code']}", generic_message=True)


def _of_test(report: Report) -> Verdict:
    if report.get("finding"):
        return _of_finding(report["finding"])
    if report.get("selected") == 0:
        message = "pytest did not find the test again: its id changes from one collection to the next"
        return Verdict(Outcome.ERROR, message)
    if "session" in report and not report["session"].get("is_gate"):  # pytest broke off before it had a verdict
        return Verdict(Outcome.ERROR, f"pytest could not run: {report['session']['message']}")
    if "selected" not in report and report.get("pytest_status") in PYTEST_COULD_NOT_RUN:
        return Verdict(Outcome.ERROR, f"pytest could not run: {_pytest_complaint(report['log'])}")
    return Verdict(Outcome.CRASH, f"exit status {report.get('code', 0)} with no verdict", generic_message=True)


def _of_finding(finding: Finding) -> Verdict:
    return Verdict(
        Outcome(finding["outcome"]),
        finding["message"],
        xfail=finding.get("xfail", False),
        also=finding.get("also", ()),
        raised_in=finding.get("raised_in", ()),
        is_gate=finding.get("is_gate", False),
    )


def _pytest_complaint(log: str) -> str:
    for line in log.splitlines():
        if "error: " in line.lower() and not line.startswith(_PYTEST_USAGE):
            return line.strip()
    return last_line(log)


def _isolation(report: Report, kind: JobKind) -> Isolation:
    if kind is JobKind.XDIST:
        return Isolation.XDIST
    if kind is JobKind.SUITE:
        return Isolation.SESSION
    return Isolation.FORK if report["forked"] else Isolation.FRESH


def _size(size: int) -> str:
    if size >= 2**30:
        return f"{size / 2**30:.3g}G"
    return f"{size / 2**20:.0f}M"
