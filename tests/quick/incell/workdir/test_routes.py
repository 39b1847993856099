"""Every scenario on every route, for this user and for an unprivileged one."""

import functools
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.paths import REPOSITORY

PROGRAM = Path(__file__).with_name("scenarios.py")
SCENARIOS = runpy.run_path(str(PROGRAM))["SCENARIOS"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
MOUNT_AN_OVERLAY = "mkdir l u w m && mount -t overlay -o lowerdir=l,upperdir=u,workdir=w,userxattr overlay m"
SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.fixture(scope="module")
def public_folder():
    """A folder that every user can use, with the source and the scenarios in it."""
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(REPOSITORY / "src/repromatrix", Path(name, "repromatrix"))
        shutil.copy(PROGRAM, name)
        subprocess.run(["chmod", "-R", "a+rX", name], check=True)
        Path(name).chmod(0o777)
        yield name


def succeeds(command, folder):
    if not shutil.which(command[0]):
        return False
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


@functools.cache
def failures_on(route, user, folder):
    """Return each scenario's traceback, or None if this machine cannot try the route as that user."""
    become = AS_NOBODY if user == "nobody" else []
    python = SYSTEM_PYTHON if user == "nobody" else sys.executable
    if not succeeds([*become, python, "-c", "import sys; assert sys.version_info >= (3, 10)"], folder):
        return None
    mount = ["unshare", "-rm", "sh", "-c", f"mkdir {user} && cd {user} && {MOUNT_AN_OVERLAY}"]
    if route == "overlay" and not succeeds([*become, *mount], folder):
        return None
    command = [*become, python, "-B", PROGRAM.name, folder, route]
    return json.loads(subprocess.check_output(command, cwd=folder, env={**os.environ, "TMPDIR": folder}))


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("user", ["self", "nobody"])
@pytest.mark.parametrize("route", ["copy", "partial", "overlay"])
def test_scenario(route, user, scenario, public_folder):
    failures = failures_on(route, user, public_folder)
    if failures is None:
        pytest.skip(f"this machine cannot try the {route} route as {user}")
    assert not failures[scenario], failures[scenario]
