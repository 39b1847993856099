"""Scratch folders, as the host makes them and as a cell does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cells run only on Linux")

LEAVES_A_READ_ONLY_FOLDER = """
import os, tempfile
from repromatrix.incell.scratch import scratch_folder
if os.getuid() == 0:  # no permission stops root
    os.setuid(65534)
    tempfile.tempdir = "/tmp"
with scratch_folder() as scratch:
    os.makedirs(scratch + "/modules/one")
    os.chmod(scratch + "/modules", 0o500)
    print(scratch)
"""
HOLDS_A_FOLDER = """
from {module} import {function}
with {function}() as folder:
    print(folder, flush=True)
    input()
"""
REMOVES_ABANDONED = "from repromatrix.backends.leftovers import remove_abandoned; print(remove_abandoned())"


def test_a_read_only_folder_goes_with_the_scratch():
    command = [sys.executable, "-c", LEAVES_A_READ_ONLY_FOLDER]
    scratch = subprocess.check_output(command, text=True).strip()
    assert not Path(scratch).exists()


@pytest.mark.parametrize(
    ("module", "function"),
    [
        ("repromatrix.incell.scratch", "scratch_folder"),
        ("repromatrix.backends.leftovers", "held_folder"),
    ],
)
def test_a_scratch_folder_is_removed_only_once_its_owner_is_dead(tmp_path, module, function):
    environ = {**os.environ, "TMPDIR": str(tmp_path)}

    def remove_abandoned():
        return int(subprocess.check_output([sys.executable, "-c", REMOVES_ABANDONED], env=environ))

    command = [sys.executable, "-c", HOLDS_A_FOLDER.format(module=module, function=function)]
    with subprocess.Popen(command, env=environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        scratch = Path(owner.stdout.readline().strip())
        assert remove_abandoned() == 0
        owner.kill()

    assert scratch.parent == tmp_path
    assert remove_abandoned() == 1
    assert not scratch.exists()
