"""The commands that run no cell keep their exit codes, JSON keys and CSV columns, on runs that the release stored."""

import csv
import shlex
import shutil

import pytest
from support.released import RELEASED, call, key_paths, recorded

OUTPUTS = recorded("outputs")
REPORT = b"PyTorch version: 2.5.1+cu121\n"


def copy_small_project():
    shutil.copytree(RELEASED / "small-project", ".", dirs_exist_ok=True)
    shutil.copytree(RELEASED / "results", "results")


def answer_to(command_line):
    return call(*shlex.split(command_line), stdin=REPORT, REPROMATRIX_BACKEND="local", REPROMATRIX_CACHE="cache")


@pytest.fixture(autouse=True)
def _small_project(_in_an_empty_folder):
    copy_small_project()


@pytest.mark.parametrize("command_line", OUTPUTS["exit codes"])
def test_a_command_keeps_its_exit_code(command_line):
    answer = answer_to(command_line)
    assert answer.exit_code == OUTPUTS["exit codes"][command_line], answer.errors


@pytest.mark.parametrize("command_line", OUTPUTS["keys"])
def test_a_command_keeps_its_json_keys(command_line):
    document = answer_to(command_line).json()
    assert set(OUTPUTS["keys"][command_line]) - key_paths(document) == set()
    assert document.get("format", 1) == 1


def test_the_csv_keeps_its_columns_in_their_places():
    header = next(csv.reader(answer_to("report --format csv").output.splitlines()))
    assert header[: len(OUTPUTS["columns"])] == OUTPUTS["columns"]
