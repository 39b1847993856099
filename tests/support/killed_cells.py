"""`clean` removes the scratch folder of a cell that was killed whole, and no other."""

import os
import signal

from repromatrix.incell.processes import Snapshot, send_signal
from support.user_project import eventually, new_marker, processes_with

WAITS = """
    import os, time
    os.mkdir(os.environ["HOME"] + "/started", 0o500)
    time.sleep(600)
"""


def kill_at_once(process):
    """As a scheduler ends a job: none of its processes gets to tidy up after another."""
    family = [process.pid, *Snapshot().below(process.pid)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        send_signal(family, number)


def assert_clean_removes_a_killed_cells_scratch(project, tmp_path, *command):
    marker, temporary = new_marker(), tmp_path / "tmp"
    users_own = temporary / "cell-atlas_v2"
    users_own.mkdir(parents=True)
    project.write("repro/waits.py", WAITS)
    project.write("matrix.yaml", f"matrix: {{name: one, torch: 2.5.1, env: {{MARKER: {marker}}}}}")

    def clean():
        return project.call("clean", expect=0, TMPDIR=str(temporary), REPROMATRIX_CACHE=str(tmp_path / "none")).stdout

    def has_started():
        return any("started" in folders for _, folders, _ in os.walk(temporary))

    with project.start(*command, TMPDIR=str(temporary)) as process:
        try:
            assert eventually(has_started, 60)
            assert "scratch" not in clean()
        finally:
            kill_at_once(process)
    assert eventually(lambda: not processes_with(marker), 5)
    assert has_started()
    assert "abandoned scratch folder" in clean()
    assert [path.name for path in temporary.iterdir() if path.is_dir()] == [users_own.name]
