"""One test of a job that runs several. It has its own limits, its own log and its own report.

It runs in one of three ways: in a fork of its own, on an xdist worker beside other workers, or in the job's own
process, as when a script starts pytest.
"""

from __future__ import annotations

import ctypes
import os
from typing import TYPE_CHECKING

from ..system import processes
from ..wire import Report
from .attempt import Attempt
from .capped_log import HEAD_BYTES, TAIL_BYTES

if TYPE_CHECKING:
    from ..messages import CaseStarted, Job

_PUNCH_HOLE = 3  # FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE
_READ_BYTES = 1024 * 1024


class Case:
    def __init__(self, job: Job, event: CaseStarted, timeout: float) -> None:
        self.pid = event["pid"]
        self.forked_by = event["forked_by"]
        self.attempt = Attempt(job, timeout)
        self.attempt.begin(self.pid)
        self.attempt.details["began"] = True
        self._test = event["test"]
        self._output = None
        if event["output"]:
            self._output = os.open(event["output"], os.O_RDWR)
            os.unlink(event["output"])

    @property
    def has_own_output(self) -> bool:
        """Whether other cases may run beside it. If not, all that the job prints or says meanwhile is this case's."""
        return self._output is not None

    def enforce(self, snapshot: processes.Snapshot) -> None:
        self._drain()
        if self.forked_by:
            self.attempt.enforce(snapshot.below(self.forked_by))
            if self.attempt.stopped:
                processes.wake(self.forked_by)  # the test may have suspended it
        else:
            # From outside, an earlier test's GPU context looks like this one's.
            self.attempt.enforce([self.pid, *snapshot.below(self.pid)], look_for_gpu=False)

    def finish(self, closing_words: str = "") -> Report:
        self._drain()
        self.attempt.log.add(closing_words.encode(errors="replace"))
        if self._output is not None:
            os.close(self._output)
        report = self.attempt.report()
        report["test"] = self._test
        return report

    def _drain(self) -> None:
        """Move what the test has printed so far from its file to its log."""
        if self._output is None:
            return
        size = os.fstat(self._output).st_size
        position = os.lseek(self._output, 0, os.SEEK_CUR)
        while position < size:
            data = os.read(self._output, _READ_BYTES)
            if not data:
                break
            self.attempt.log.add(data)
            position += len(data)
        # Keep a flood off the disk. Truncating would lose whatever the test writes meanwhile.
        if position > HEAD_BYTES + TAIL_BYTES:
            processes.libc.fallocate(self._output, _PUNCH_HOLE, ctypes.c_int64(0), ctypes.c_int64(position))
