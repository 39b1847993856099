"""What came of running a file as `python FILE`: its own verdict, and those of the tests that it handed to a runner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repromatrix.incell.wire import Outcome, OwnTests
from repromatrix.run.cell import verdicts
from repromatrix.run.cell.client import Ending
from repromatrix.run.cell.verdicts import Verdict


@dataclass(frozen=True)
class ScriptRun:
    verdict: Verdict  # a pass, if its tests' results say all that went wrong
    cases: dict[str, Verdict]  # by test id
    handed_over: bool
    own_tests: OwnTests | None  # None if it died before it could say

    @classmethod
    def of(cls, endings: Sequence[Ending]) -> ScriptRun:
        *cases, script = endings
        verdict = script.verdict
        if _is_explained(script, cases):
            verdict = replace(verdict, outcome=Outcome.PASS, message="", passes=1)
        verdicts_by_test = defaultdict(list)
        for case in cases:
            # No stamp: a test's result depends on the script that ran it.
            verdicts_by_test[case.report["test"]].append(replace(case.verdict, reads=None))
        return cls(
            verdict=verdict,
            cases={test: verdicts.gravest(runs) for test, runs in verdicts_by_test.items()},
            handed_over=bool(cases or script.report.get("selected")),
            own_tests=script.report.get("own_tests"),
        )

    @classmethod
    def combine(cls, repeats: Sequence[ScriptRun]) -> ScriptRun:
        verdicts_by_test = defaultdict(list)
        for repeat in repeats:
            for test, verdict in repeat.cases.items():
                verdicts_by_test[test].append(verdict)
        return replace(
            repeats[0],
            verdict=verdicts.combine([repeat.verdict for repeat in repeats]),
            cases={test: verdicts.combine(runs) for test, runs in verdicts_by_test.items()},
        )

    @property
    def passed(self) -> bool:
        return self.verdict.outcome is Outcome.PASS


def _is_explained(script: Ending, cases: Sequence[Ending]) -> bool:
    """Whether a test's result already says why the script ended badly. One failure must not count as two."""
    report = script.report
    if any("code" in case.report for case in cases):  # the process ended in the middle of that test
        return True
    if report["stopped"] or report.get("code", 0) < 0 or "finding" in report:
        return False
    if "evidence" in report:  # such as a GPU's fault, which stays for as long as the process
        return any(case.report.get("evidence") == report["evidence"] for case in cases)
    return report.get("code", 0) > 0 and any(_failed_for_its_runner(case) for case in cases)


def _failed_for_its_runner(case: Ending) -> bool:
    finding = case.report.get("finding")
    if finding is None or finding.get("lacks_gpu"):
        return True
    return finding["outcome"] in (Outcome.FAIL, Outcome.ERROR) and not finding.get("xfail")
