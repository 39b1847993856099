"""A project as the released `init --nightly` wrote it still plans, and its workflow's commands are still accepted."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.released import RELEASED, call, recorded

# A command ends at a redirection, at `||`, or at the bracket that closes `$(`.
COMMAND_LINE = re.compile(r"repromatrix ((?:plan|run|merge|diff|report) .*?)(?: 2>| \|\||\)|$)", re.MULTILINE)
SHELL_VALUES = {
    "$RUNNER_TEMP": "temp",
    "$CELLS": "torch1.12.1-py3.9-cu114-a100-2gpu",  # there is no such build, so nothing is started
    "$NAME": "1-github",
    '"${folders[@]}"': "temp/shards/plan temp/shards/1-github",
}


@pytest.fixture(autouse=True)
def _released_project(_in_an_empty_folder):
    shutil.copytree(RELEASED / "init", ".", dirs_exist_ok=True)


def repromatrix(*arguments):
    return call(*arguments, REPROMATRIX_BACKEND="local", REPROMATRIX_CACHE="cache")


def test_it_plans_the_same_cells():
    cells = repromatrix("plan", "--format", "json").json()["cells"]
    assert [cell["id"] for cell in cells] == recorded("outputs")["cells of init"]


def test_its_workflows_commands_still_make_a_night():
    workflow = Path(".github/workflows/nightly.yml").read_text(encoding="utf-8")
    for variable, value in SHELL_VALUES.items():
        workflow = workflow.replace(variable, value)
    exit_codes = {}
    for command_line in COMMAND_LINE.findall(workflow):
        arguments = shlex.split(command_line)
        exit_codes[arguments[0]] = repromatrix(*arguments).exit_code
    # The workflow reads 1 from `run --strict` as a cell that did not run, and 2 from `diff` as the first night.
    assert exit_codes == {"plan": 0, "run": 1, "merge": 0, "diff": 2, "report": 0}
    assert Path("temp/history/compatibility.md").is_file()
    assert Path("temp/site/index.html").is_file()


def test_init_overwrites_none_of_it():
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert repromatrix("init", "--nightly").exit_code == 0
    for path in files:
        assert path.read_bytes() == (RELEASED / "init" / path).read_bytes()
