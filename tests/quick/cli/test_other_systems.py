import subprocess
import sys

import pytest

ON_SIMULATED_WINDOWS = """
import subprocess, sys
from repromatrix.cli import invoke
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios"]))
sys.exit(invoke(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("command", "said"), [("run", "only on Linux"), ("doctor", "only on Linux"), ("report", "there is no run")]
)
def test_elsewhere_only_the_commands_that_read_files_work(tmp_path, command, said):
    call = [sys.executable, "-c", ON_SIMULATED_WINDOWS, command]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and said in done.stderr
