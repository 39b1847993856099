"""A job's own folder, inside the cell's scratch folder.

job.json    what the job is to do
events      a pipe for what it tells the supervisor
answers     a pipe for what the supervisor answers
output      a pipe for what it prints
"""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING

from ..channel import ANSWER_PIPE, EVENTS_PIPE, JOB_FILE, OUTPUT_PIPE

if TYPE_CHECKING:
    from ..messages import Job


def make_job_folder(job: Job) -> str:
    """Make the folder and all that is in it, and return the job's file."""
    folder = job["folder"]
    os.mkdir(folder)
    for pipe in (EVENTS_PIPE, ANSWER_PIPE, OUTPUT_PIPE):
        os.mkfifo(os.path.join(folder, pipe))
    job_file = os.path.join(folder, JOB_FILE)
    with open(job_file, "w") as file:
        json.dump(job, file)
    return job_file
