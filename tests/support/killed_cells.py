"""`clean` removes the scratch folder of a cell that was killed whole, and no other."""

import os
import signal

from repromatrix.incell.system.processes.linux import Snapshot
from repromatrix.incell.system.processes.signals import send_signal
from support.user_project import eventually, new_marker, processes_with

WAITS = """
    import os, time
    os.mkdir(os.environ["HOME"] + "/started", 0o500)
    time.sleep(600)
"""


def kill_at_once(process):
    """Kill a process and all below it as a scheduler ends a job: none gets to tidy up after another."""
    family = [process.pid, *Snapshot().below(process.pid)]
    send_signal(family, signal.SIGSTOP)
    send_signal(family, signal.SIGKILL)


def assert_clean_removes_a_killed_cells_scratch(project, tmp_path, *command):
    """Run `command`, which must start repro/waits.py in the cell `one`, and call `clean` before and after a kill."""
    marker = new_marker()
    tmpdir = tmp_path / "tmp"
    users_own_folder = tmpdir / "cell-atlas_v2"  # named like a scratch folder
    users_own_folder.mkdir(parents=True)
    project.write("repro/waits.py", WAITS)
    project.write("matrix.yaml", f"matrix: {{name: one, torch: 2.5.1, env: {{MARKER: {marker}}}}}")

    def clean():
        another_cache = tmp_path / "none"  # the shared one must not be emptied
        return project.call("clean", expect=0, TMPDIR=str(tmpdir), REPROMATRIX_CACHE=str(another_cache)).stdout

    def repros_folder_exists():
        return any("started" in folders for _, folders, _ in os.walk(tmpdir))

    with project.start(*command, TMPDIR=str(tmpdir)) as process:
        try:
            assert eventually(repros_folder_exists, 60)
            assert "scratch folder" not in clean()
        finally:
            kill_at_once(process)
    assert eventually(lambda: not processes_with(marker), 5)
    assert repros_folder_exists()

    assert "abandoned scratch folder" in clean()
    folders_left = [path for path in tmpdir.iterdir() if path.is_dir()]
    assert folders_left == [users_own_folder]
