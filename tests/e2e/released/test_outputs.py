"""The commands that run cells keep their released exit codes and JSON keys."""

import json
import shlex
import shutil
import signal
import venv

import pytest
from support.released import RELEASED, key_paths, recorded
from support.user_project import eventually

COMMAND_LINES = recorded("outputs")["running cells"]


def answer_to(project, command_line):
    shutil.copytree(RELEASED / "small-project", project.folder, dirs_exist_ok=True)
    shutil.copy(RELEASED / "init" / "conftest.py", project.folder)
    venv.create(project.folder / "bare", symlinks=True)
    return project.call(*shlex.split(command_line), CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")


@pytest.mark.parametrize("command_line", COMMAND_LINES)
def test_a_command_keeps_its_exit_code_and_json_keys(project, command_line):
    released = COMMAND_LINES[command_line]
    answer = answer_to(project, command_line)
    assert answer.returncode == released["exit code"], answer.stderr
    if "keys" in released:
        assert set(released["keys"]) - key_paths(json.loads(answer.stdout)) == set()


def test_an_interrupted_run_exits_130(project):
    started = project.folder / "started"
    project.write("slow.py", f"import time\nopen({str(started)!r}, 'w').close()\ntime.sleep(100)")
    with project.start("run", "slow.py", "--torch", "2.5.1") as process:
        assert eventually(started.exists, 120)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
    assert process.returncode == 130
