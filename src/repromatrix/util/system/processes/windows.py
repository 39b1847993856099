"""Job objects."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pywintypes
import win32api
import win32con
import win32job

OUT_OF_REACH_OF_CTRL_C: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}  # for Popen


@contextlib.contextmanager
def tethered(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Start a command that ends if the block raises or this process dies. Its standard input is empty."""
    job = win32job.CreateJobObject(None, "")
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **OUT_OF_REACH_OF_CTRL_C, **options) as process:
        try:
            with contextlib.suppress(pywintypes.error):  # it has ended already
                rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
                win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, process.pid))
            yield process
        except BaseException:
            win32job.TerminateJobObject(job, 1)
            raise


def kill_with_its_children(process: subprocess.Popen[bytes]) -> None:
    """A supervisor's jobs close with it."""
    process.kill()
