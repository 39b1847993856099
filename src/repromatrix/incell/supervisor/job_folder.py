"""A job's own folder, inside the cell's scratch folder.

job.json    what the job is to do
events      a pipe for what it tells the supervisor
output      a pipe for what it prints
tmp/        its TMPDIR
work/       its working folder
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import TYPE_CHECKING

from ..channel import EVENTS_PIPE, JOB_FILE, OUTPUT_PIPE

if TYPE_CHECKING:
    from ..messages import Job

MOST_LINKS = 1000


def make_job_folder(job: Job) -> str:
    """Make the folder and all that is in it, and return the job's file."""
    folder = job["folder"]
    os.makedirs(os.path.join(folder, "tmp"))
    _make_working_folder(job)
    for pipe in (EVENTS_PIPE, OUTPUT_PIPE):
        os.mkfifo(os.path.join(folder, pipe))
    job_file = os.path.join(folder, JOB_FILE)
    with open(job_file, "w") as file:
        json.dump(job, file)
    return job_file


def working_folder(job: Job) -> str:
    return os.path.join(job["folder"], "work")


def _make_working_folder(job: Job) -> None:
    """Link to the project's files, so that relative paths read them while new files stay out of the project."""
    work = working_folder(job)
    os.makedirs(work)
    with contextlib.suppress(OSError):
        names = sorted(os.listdir(job["root"]))
        for name in names[:MOST_LINKS]:
            os.symlink(os.path.join(job["root"], name), os.path.join(work, name))
