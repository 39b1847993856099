"""From how a process ended to an outcome. A pass needs positive evidence."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repromatrix.incell.wire import Finding, JobKind, Outcome, Report, StopReason
from repromatrix.matrix.settings import Isolation
from repromatrix.results.records import MEASURED
from repromatrix.util.text import last_line

PYTEST_COULD_NOT_RUN = (3, 4)  # its exit codes for an internal error, and for bad options


@dataclass(frozen=True)
class Verdict:
    """What one repro got, before it is masked, judged against the known issues and stored."""

    outcome: Outcome
    message: str = ""
    generic_message: bool = False  # unrelated repros end with this message too
    xfail: bool = False
    isolation: Isolation | None = None
    used_gpu: bool = False
    seconds: float = 0.0
    log: str = ""
    runs: int = 0
    passes: int = 0

    @property
    def may_hide_gpu_use(self) -> bool:
        """A quick crash leaves no trace of whether it had opened the GPU."""
        return self.outcome is Outcome.CRASH and not self.used_gpu


def judge(report: Report, kind: JobKind, timeout: float, memory: int) -> Verdict:
    """Judge one run of a script, a test or a collection."""
    verdict = _seen_from_outside(report, timeout, memory)
    if verdict is None:
        verdict = _of_script(report) if kind is JobKind.SCRIPT else _of_pytest(report)

    log = report["log"]
    if report.get("refreshed"):
        log = f"[repromatrix: run in a new interpreter, because {report['refreshed']}]\n{log}"
    return replace(
        verdict,
        isolation=_isolation(report),
        used_gpu=report["used_gpu"],
        seconds=report["seconds"],
        log=log,
        runs=1,
        passes=int(verdict.outcome is Outcome.PASS),
    )


def combine(repeats: Sequence[Verdict]) -> Verdict:
    """Return one verdict for the repeats of a repro, with the message and log of the most telling one."""
    shown = min(repeats, key=_how_telling)
    outcomes = Counter(repeat.outcome for repeat in repeats)
    if len(outcomes) > 1 and shown.outcome is not Outcome.ERROR:
        mix = ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items())
        shown = replace(shown, outcome=Outcome.FLAKY, message=shown.message or mix)

    witnesses = [repeat for repeat in repeats if repeat.outcome in MEASURED and not repeat.may_hide_gpu_use]
    return replace(
        shown,
        runs=sum(repeat.runs for repeat in repeats),
        passes=sum(repeat.passes for repeat in repeats),
        used_gpu=all(repeat.used_gpu for repeat in witnesses or [shown]),
        seconds=sum(repeat.seconds for repeat in repeats) / len(repeats),
    )


def _how_telling(verdict: Verdict) -> int:
    """Rank an error first, then a failure, then the rest."""
    if verdict.outcome is Outcome.ERROR:
        return 0
    if verdict.outcome in (Outcome.PASS, Outcome.SKIP):
        return 2
    return 1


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
        return Verdict(Outcome.CRASH, _signal_name(-report["code"]), generic_message=True)
    if "began" not in report and "test" not in report:
        return Verdict(Outcome.ERROR, f"the cell's Python did not start: {last_line(report['log'])}")
    return None


def _of_script(report: Report) -> Verdict:
    if report["code"] == 0:
        return Verdict(Outcome.PASS)
    if report.get("finding"):
        return _of_finding(report["finding"])
    return Verdict(Outcome.FAIL, f"exit status {report['code']}", generic_message=True)


def _of_pytest(report: Report) -> Verdict:
    if report.get("finding"):
        return _of_finding(report["finding"])
    if report.get("selected") == 0:
        message = "pytest did not find the test again: its id changes from one collection to the next"
        return Verdict(Outcome.ERROR, message)
    if "selected" not in report and report.get("pytest_status") in PYTEST_COULD_NOT_RUN:
        return Verdict(Outcome.ERROR, f"pytest could not run: {_pytest_complaint(report['log'])}")
    return Verdict(Outcome.CRASH, f"exit status {report.get('code', 0)} with no verdict", generic_message=True)


def _of_finding(finding: Finding) -> Verdict:
    return Verdict(Outcome(finding["outcome"]), finding["message"], xfail=finding.get("xfail", False))


def _pytest_complaint(log: str) -> str:
    for line in log.splitlines():
        if "error: " in line.lower():
            return line.strip()
    return last_line(log)


def _isolation(report: Report) -> Isolation:
    if "test" in report:
        return Isolation.XDIST
    return Isolation.FORK if report["forked"] else Isolation.FRESH


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _size(size: int) -> str:
    if size >= 2**30:
        return f"{size / 2**30:.3g}G"
    return f"{size / 2**20:.0f}M"
