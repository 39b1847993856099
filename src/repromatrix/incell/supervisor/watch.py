"""Follows one job from its start to the report that tells the host how it ended."""

from __future__ import annotations

import functools
import json
import os
import shutil
from typing import TYPE_CHECKING

from ..channel import JOB_FILE, NO, STDOUT, YES, EventKind, Reader, send
from ..mirror import copy_of_project, drive_of_project
from ..system import PORTABLE, processes
from ..system.pipes import JobPipes
from ..wire import JobKind, Report, Request, StopReason
from .artifacts import Artifacts
from .attempt import Attempt
from .case import Case
from .reads import Reads
from .trees import KeptTree, Tree
from .zygote_handle import ZygoteHandle

if TYPE_CHECKING:
    from ..messages import CaseEnded, CaseExited, CaseStarted, Event, Job, JobExited
    from ..workdir.pool import WorkingFolder

READS_PER_TURN = 32  # a flood of output must not starve the other jobs


class Watch:
    """While a case runs, the limits apply to it. They apply to the job as a whole only in between."""

    def __init__(
        self, request: Request, job: Job, working_folder: WorkingFolder, zygote: ZygoteHandle | None, timeout: float
    ) -> None:
        self.request = request
        self.job = job
        self.working_folder = working_folder
        self.zygote = zygote  # None for a job in a new interpreter
        self.attempt = Attempt(job, timeout)
        self.tree: Tree | None = None  # until it has started
        self.why_abandoned: str | None = None  # set if the job must start again in a new interpreter
        self.ended = False
        self.job_file = _make_folder_of(job)
        self.pipes = JobPipes(job["folder"])
        self._events: Reader[Event] = Reader(self.pipes.read_events)
        self._reads = Reads(working_folder)
        self._artifacts = Artifacts(copy_of_project(job), [] if job["lists_only"] else job["artifacts"])
        self._cases: dict[int, Case] = {}  # by process id
        self._has_had_cases = False
        self._unlogged: list[bytes] = []  # output, until the events have shown whose it is
        self._unsent: list[Report] = []
        self._collection_output = b""  # heads the log of each forked test
        self._may_go_on = True
        self._awaits_ruling = False
        self._timeout = timeout  # with time to import torch

    # Listening.

    def read(self) -> None:
        if self.tree:
            self.tree.follow()
        # Output first. A case says that it has started before it prints, so the events then show whose this is.
        self._take_output()
        for event in self._events.take():
            self._handle(event)
            if "wants_answer" in event and not self._awaits_ruling:
                self.answer(may_go_on=self._may_go_on)
        self._log_output()
        self._send_queued()  # after the answers, so that the next test need not wait for it

    def answer(self, *, may_go_on: bool) -> None:
        self._awaits_ruling = False
        self.pipes.answer(YES if may_go_on else NO)

    def _take_output(self) -> None:
        for _ in range(READS_PER_TURN):
            output = self.pipes.read_output()
            if not output:
                return
            self._unlogged.append(output)

    def _log_output(self) -> None:
        output = b"".join(self._unlogged)
        self._unlogged.clear()
        self.attempt.log.add(output)
        if case := self._lone_case():
            case.attempt.log.add(output)

    def _catch_up_on_output(self) -> None:
        """Log all that the job has printed. Unless cases have their own outputs, the job must be waiting."""
        self._take_output()
        self._log_output()

    def _lone_case(self) -> Case | None:
        for case in self._cases.values():
            if not case.has_own_output:
                return case
        return None

    def _handle(self, event: Event) -> None:
        if event["kind"] == EventKind.KEEPER_STARTED:
            self.tree = KeptTree(event["pid"])
        elif event["kind"] == EventKind.JOB_STARTED:
            self.attempt.begin(event["pid"])
        elif event["kind"] == EventKind.READ:
            self._reads.add(event["how"], event["path"])
        elif event["kind"] == EventKind.FORK_ABANDONED:
            self._abandon(event["reason"])
        elif event["kind"] == EventKind.FORKING:
            self._mark()
        elif event["kind"] == EventKind.CASE_STARTED:
            self._start_case(event)
        elif event["kind"] == EventKind.CASE_ENDED or event["kind"] == EventKind.CASE_EXITED:
            self._end_case(event)
        elif event["kind"] == EventKind.COLLECTED and self.job["kind"] == JobKind.SUITE:
            self.attempt.note(event)
            self._queue(self.attempt.report())  # so that the host knows the tests, however this job ends
        elif event["kind"] == EventKind.JOB_EXITED:
            self._end_job(event)
        else:
            self._attempt_that_sent(event).note(event)

    def _attempt_that_sent(self, event: Event) -> Attempt:
        pid = event.get("pid")
        case = self._cases.get(pid) if isinstance(pid, int) else None
        case = case or self._lone_case()
        return case.attempt if case else self.attempt

    def _abandon(self, reason: str) -> None:
        case = self._lone_case()
        if case and case.forked_by:  # the file's other tests go on
            case.attempt.details["abandoned"] = True
            processes.kill_below(case.forked_by)
        else:
            self.why_abandoned = reason
            assert self.tree
            processes.kill_below(self.tree.pid)

    # Cases.

    def _mark(self) -> None:
        """Remember the state that each forked test starts from."""
        self._catch_up_on_output()
        self._collection_output = self.attempt.log.text().encode()
        self._reads.mark()
        self.working_folder.mark()

    def _start_case(self, event: CaseStarted) -> None:
        if "wants_answer" in event:  # it has not begun, so what came before is not its output
            self._catch_up_on_output()
        is_collecting = self.job["kind"] == JobKind.SUITE and "collection" not in self.attempt.details
        case = Case(self.job, event, self._timeout if is_collecting else self.job["timeout"])
        case.attempt.log.add(self._collection_output)
        self._cases[case.pid] = case
        self._has_had_cases = True

    def _end_case(self, event: CaseEnded | CaseExited) -> None:
        self._catch_up_on_output()
        case = self._cases.pop(event["pid"], None)
        self.attempt.restart_clock()
        if case is None:  # an xdist worker that died between two tests
            return
        if event["kind"] == EventKind.CASE_EXITED:
            case.attempt.exited(event["code"], event["peak_memory"])
            report = case.finish()
        else:
            report = case.finish(event["log"])
        may_have_to_stop = self.job["stops_at_failure"] and not case.attempt.went_well
        if may_have_to_stop and self.job["kind"] == JobKind.SUITE:
            self._awaits_ruling = True
            report["wants_ruling"] = True
        if case.forked_by:  # what it wrote is about to be undone
            report["artifacts"] = self._artifacts.take()
        self._queue(report)
        if case.forked_by:
            self._reads.back_to_mark()
            self._may_go_on = self.working_folder.restore() and not may_have_to_stop

    def _end_job(self, event: JobExited) -> None:
        self._log_output()  # on Windows, only that tells an abort from an exit
        # Where there were cases, the peak does not say which of them was running.
        self.attempt.exited(event["code"], 0 if self._has_had_cases else event["peak_memory"])
        self.ended = True

    def _report_interrupted_case(self) -> None:
        """Report the test that was running when the whole job ended."""
        case = self._lone_case()
        if case is None:
            return
        if case.forked_by:
            case.attempt.stopped = case.attempt.stopped or StopReason.PARENT
        else:
            case.attempt.exited(self.attempt.details.get("code", 0), 0)
            case.attempt.stopped = case.attempt.stopped or self.attempt.stopped
            self.attempt.stopped = case.attempt.stopped
        self._queue(case.finish())

    # Limits.

    def enforce(self, snapshot: processes.Snapshot) -> None:
        if not self.tree or self.ended:
            return
        if not self.tree.is_held():
            self._end_without_keeper()
            return
        self._enforce_limits(self.tree.members(snapshot), snapshot)
        attempts = [self.attempt, *(case.attempt for case in self._cases.values())]
        if any(attempt.stopped for attempt in attempts):
            processes.wake(self.tree.pid)  # the repro may have suspended it
        if any(attempt.is_stuck for attempt in attempts):
            self.tree.kill()
            self.ended = True

    def _enforce_limits(self, tree: list[int], snapshot: processes.Snapshot) -> None:
        for case in self._cases.values():
            case.enforce(snapshot)
        if any(processes.is_running(pid) for pid in self._cases):
            self.attempt.restart_clock()
        elif self.job["kind"] == JobKind.XDIST:  # the memory limit is for one test, not for all the workers
            self.attempt.enforce_time(tree)
        else:
            self.attempt.enforce(tree)

    def _end_without_keeper(self) -> None:
        self.read()  # the keeper may have ended in good order a moment ago
        if not self.ended:
            self.attempt.stopped = StopReason.PARENT
            self.ended = True

    # Reporting.

    def report(self) -> None:
        """Tell the host how the job ended."""
        self.read()
        self._report_interrupted_case()
        self._queue({**self.attempt.report(), "ended": True, "artifacts": self._artifacts.take()})
        self._send_queued()

    def _queue(self, report: Report) -> None:
        report["forked"] = self.zygote is not None
        report["refreshed"] = self.request.get("refreshed")
        # A suite's list is long, and only its last counts.
        wants_reads = self.job["kind"] != JobKind.SUITE or "ended" in report
        # The portable path knows only of the project's own files.
        is_known = not (PORTABLE and self.job["other_folders"])
        reads = self._reads.so_far() if wants_reads and is_known else None
        if reads is not None:
            report["reads"] = reads
        self._unsent.append(report)

    def _send_queued(self) -> None:
        reports = [_with_real_paths(report, self.job) for report in self._unsent]
        self._unsent.clear()
        send(STDOUT, *reports)

    def close(self) -> None:
        self.pipes.close()
        shutil.rmtree(self.job["folder"], ignore_errors=True)


def _make_folder_of(job: Job) -> str:
    """Return the file in it that says what the job is to do."""
    os.mkdir(job["folder"])
    job_file = os.path.join(job["folder"], JOB_FILE)
    with open(job_file, "w") as file:
        json.dump(job, file)
    return job_file


def _with_real_paths(report: Report, job: Job) -> Report:
    """Name the project in place of its throwaway copy, in every log, message and test id."""
    text = json.dumps(report)
    for mirror, drive in dict(zip(_spellings(job["mirror"]), _spellings(drive_of_project(job)))).items():
        text = text.replace(mirror, drive)
    real: Report = json.loads(text)
    return real


@functools.lru_cache(maxsize=None)
def _spellings(path: str) -> list[str]:
    """Return it as JSON has it from plain text, `normcase`, a repr and a stack dump, and with forward slashes."""
    in_a_dump = path.encode("ascii", "backslashreplace").decode()
    folded = os.path.normcase(path)
    spellings = (path, folded, repr(path)[1:-1], repr(folded)[1:-1], in_a_dump, path.replace(os.sep, "/"))
    return [json.dumps(text)[1:-1] for text in spellings]
