"""`run --slurm`, left running while a test does something to its jobs."""

import contextlib
import subprocess
import threading

from support.user_project import Report

ONE_CELL = "matrix: {name: old, torch: 2.3.1}"
PATIENCE_SECONDS = 120


@contextlib.contextmanager
def running_on_slurm(project, **environ):
    """Start `run --slurm`, and yield its process."""
    with project.start("run", "--slurm", "--format", "json", **environ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_news(process, text):
    """Read the run's progress up to a line that holds the text."""
    watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
    watchdog.start()
    lines = []
    try:
        for line in process.stderr:
            if text in line:
                return
            lines.append(line)
    finally:
        watchdog.cancel()
    raise AssertionError(f"the run never said '{text}':\n{''.join(lines)}")


def report_of(process, project):
    output, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert output, errors
    done = subprocess.CompletedProcess(process.args, process.returncode, output, errors)
    return Report(done, project.folder / "results")
