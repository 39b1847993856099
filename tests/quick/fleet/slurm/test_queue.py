import threading

from repromatrix.fleet.slurm import commands, queue
from repromatrix.fleet.slurm.commands import Job
from repromatrix.fleet.slurm.queue import Ending, Queue


def test_a_job_that_is_given_up_on_a_silent_cluster_leaves_the_command_that_cancels_it(monkeypatch):
    monkeypatch.setattr(commands, "submit", lambda *_: (Job("7", "away"), ""))
    monkeypatch.setattr(commands, "list_jobs", lambda _: None)
    monkeypatch.setattr(queue, "SILENCE_SECONDS", 0)
    monkeypatch.setattr(queue, "FASTEST_POLL_SECONDS", 0)
    warnings = []
    jobs = Queue(threading.Event(), warn=warnings.append)

    assert jobs.follow(jobs.submit([], ""), say=print) is Ending.LOST
    assert warnings == ["Slurm did not answer. Cancel the jobs yourself: scancel --clusters=away 7"]
