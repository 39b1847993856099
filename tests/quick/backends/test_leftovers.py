import subprocess
import sys
from pathlib import Path

import pytest

LEAVES_A_READ_ONLY_FOLDER = """
import os, tempfile
from repromatrix.incell.scratch import scratch_folder
if os.getuid() == 0:  # whom no permission stops
    os.setuid(65534)
    tempfile.tempdir = "/tmp"
with scratch_folder() as scratch:
    os.makedirs(scratch + "/modules/one")
    os.chmod(scratch + "/modules", 0o500)
    print(scratch)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="cells run only on Linux")
def test_a_read_only_folder_goes_with_the_scratch():
    done = subprocess.run([sys.executable, "-c", LEAVES_A_READ_ONLY_FOLDER], capture_output=True, text=True, check=True)
    assert not Path(done.stdout.strip()).exists()
