"""The package is loaded by path, in every process of a cell."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from repromatrix import incell
from repromatrix.incell.entry import MODULE_OF_ROLE
from repromatrix.incell.wire import DEFAULT_NAMING, JobKind, Role

SLOW_MODULES = {"ctypes", "dataclasses", "hashlib", "inspect", "logging", "pytest", "subprocess"}
PRINTS_ITS_MODULES = "import sys; print(*sys.modules)"


def test_entry_takes_every_role():
    assert set(MODULE_OF_ROLE) == set(Role)


def test_no_module_beside_entry_shadows_the_standard_library():
    # That folder is on sys.path while entry.py makes its own imports.
    names = {path.stem for path in Path(incell.FOLDER).iterdir()}
    assert not names & sys.stdlib_module_names


@pytest.mark.skipif(sys.platform != "linux", reason="cells run only on Linux")
def test_a_script_in_a_new_interpreter_waits_for_no_slow_import(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(PRINTS_ITS_MODULES)
    (tmp_path / "events").touch()
    job_file = tmp_path / "job.json"
    job = {
        "kind": JobKind.SCRIPT,
        "paths": [str(script)],
        "folder": str(tmp_path),
        "root": str(tmp_path),
        "mirror": "",
        "other_folders": [],
        "gpus": 0,
        "ranks": 0,
        "copies": {},
        "naming": DEFAULT_NAMING,
        "wants_pytest": False,
        "compared_by": None,
    }
    job_file.write_text(json.dumps(job))

    command = [sys.executable, "-S", incell.ENTRY, Role.FRESH, job_file]
    done = subprocess.run(command, capture_output=True, text=True, check=True)

    modules = set(done.stdout.split())
    assert "__main__" in modules
    assert not modules & SLOW_MODULES
