"""Bisects of real bugs on real wheels. Each release is a 5 GB download, so these stay out of CI."""

import json
import shutil

import pytest
from support.paths import SAMPLES_FOLDER

from repromatrix.cli import invoke

BUGS = SAMPLES_FOLDER / "bugs"


@pytest.fixture
def bisect(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(script, *arguments):
        shutil.copy(BUGS / script, tmp_path)
        exit_code = invoke(["bisect", script, *arguments, "--format", "json"])
        printed = capfd.readouterr()
        assert exit_code == 0, printed.err
        return json.loads(printed.out)

    return run


def changes(document):
    return [(change["before"], change["after"], change["from"], change["to"]) for change in document["changes"]]


def test_both_edges_are_found_from_one_bad_version(bisect):
    document = bisect("mha_sliding_window_nan.py", "--bad", "2.3.1")
    assert changes(document) == [("2.2.2", "2.3.0", "pass", "fail"), ("2.4.0", "2.4.1", "fail", "pass")]


def test_a_break_is_found_between_two_ends(bisect):
    document = bisect("load_namespace_argparse.py", "--torch", "2.4.0..2.6.0")
    assert changes(document) == [("2.5.1", "2.6.0", "pass", "fail")]
    assert "compare/v2.5.1...v2.6.0" in document["paragraph"]


def test_a_missing_function_is_not_the_bug(bisect):
    document = bisect("default_device_context.py", "--torch", "2.2.2..2.8.0")
    assert changes(document) == [("2.2.2", "2.3.0", "fail", "fail"), ("2.7.1", "2.8.0", "fail", "pass")]
    messages = {step["version"]: step["message"] for step in document["tried"]}
    assert messages["2.2.2"].startswith("AttributeError")
    assert messages["2.3.0"] == messages["2.7.1"] == "exit status 2"
