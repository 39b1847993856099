"""A real run as format 1 stored it. Every later version must open it whole: never regenerate it."""

import json

import pytest
from support.paths import SAMPLES_FOLDER

from repromatrix.cli import invoke
from repromatrix.results.store import find_run, read_log, read_source

STORED = SAMPLES_FOLDER / "format-1"


@pytest.fixture
def run():
    return find_run(STORED)


def test_a_format_1_run_keeps_its_header_and_its_ending(run):
    assert run.finished
    assert run.exit_code() == 1
    assert run.header.known_issues["default-device-context"]["link"].endswith("/131328")


def test_a_format_1_run_keeps_its_cells(run):
    cells = [(cell.id, cell.status, cell.observed.get("torch"), cell.reason) for cell in run.cells]
    assert cells == [
        ("torch2.5.1-cpu", "ran", "2.5.1+cu124", None),
        ("torch2.5.1-cu124", "not-run", None, "needs an NVIDIA GPU, this host has none"),
    ]


def test_a_format_1_run_keeps_its_results(run):
    marks = {result.repro: (result.outcome, result.known) for result in run.results}
    assert marks == {
        "repro/default_device.py": ("fail", "default-device-context"),
        "repro/view_hook_segfault.py": ("crash", None),
        "repro/test_small.py::test_sum": ("pass", None),
        "repro/test_small.py::test_two_gpus": ("skip", None),
    }


def test_a_format_1_run_keeps_its_logs_and_sources(run):
    (crash,) = [result for result in run.results if result.repro == "repro/view_hook_segfault.py"]
    assert crash.message == "SIGSEGV"
    assert "in register_hook" in read_log(run, crash.log)
    assert "grid.register_hook" in read_source(run, crash.source)


@pytest.mark.parametrize("output_format", ["table", "markdown", "json", "junit", "csv"])
def test_a_format_1_run_is_reported_in_every_format(output_format, capsys):
    assert invoke(["report", "--results", str(STORED), "--format", output_format]) == 0
    assert "view_hook_segfault" in capsys.readouterr().out.replace("\\", "")


def test_a_format_1_run_can_be_merged(tmp_path, capsys):
    assert invoke(["merge", str(STORED), "--results", str(tmp_path), "--format", "json"]) == 0
    merged = json.loads(capsys.readouterr().out)
    assert len(merged["results"]) == 4
