"""The bisect command, with the real engine and uv, on simulated releases of torch."""

import json

import pytest

from repromatrix.results.store import read_run, run_folders

RELEASES = ["2.2.2", "2.3.0", "2.3.1", "2.4.0", "2.4.1", "2.5.0", "2.5.1", "2.6.0"]
SCRIPT = "import torch\nassert torch.works(), 'wrong result'\n"
WORKING = "def works(): return True\n"
BUGGY = "def works(): return False\n"
CODE = {".": WORKING, "x": BUGGY, "o": "", "?": WORKING}


def publish(index, history, **options):
    """Publish a release for each letter: `.` works, `x` has the bug, `o` lacks the function, `?` does not install."""
    for version, letter in zip(RELEASES, history, strict=False):
        requires = ["withdrawn-package"] if letter == "?" else []
        index.add_torch(version, CODE[letter], requires=requires, **options)


def bisect(project, *arguments, **environ):
    """Run a bisect that finds a change, and return its JSON."""
    completed = project.call("bisect", *arguments, "--format", "json", expect=0, **environ)
    return json.loads(completed.stdout)


def changes(document):
    return [(change["before"], change["after"], change["from"], change["to"]) for change in document["changes"]]


@pytest.fixture
def project_with_bug(cold_project):
    cold_project.write("bug.py", SCRIPT)
    return cold_project


def test_a_break_is_found_within_its_budget_and_again_from_the_cache(project_with_bug, index):
    publish(index, "....xxxx")
    document = bisect(project_with_bug, "bug.py", "--torch", "2.2..2.6")
    assert changes(document) == [("2.4.0", "2.4.1", "pass", "fail")]
    tried = [step["version"] for step in document["tried"]]
    assert tried[:2] == ["2.2.2", "2.6.0"]
    downloads = {path for path in index.requests if path.startswith("/simple/torch/torch-")}
    assert len(downloads) <= 2 + 3  # both ends, and three halvings of eight releases

    again = project_with_bug.call("bisect", "bug.py", "--torch", "2.3.1..2.4.1", expect=0)
    assert "https://github.com/pytorch/pytorch/compare/v2.4.0...v2.4.1" in again.stdout

    report = project_with_bug.call("report", expect=2)
    assert "there is no run" in report.stderr


def test_outward_steps_past_a_release_that_cannot_be_installed_and_names_an_older_failure(project_with_bug, index):
    publish(index, "oxx?.")
    document = bisect(project_with_bug, "bug.py", "--bad", "2.3.1")
    assert changes(document) == [("2.2.2", "2.3.0", "fail", "fail"), ("2.3.1", "2.4.1", "fail", "pass")]
    assert "2.2.2 is not the same bug" in document["paragraph"]
    assert "came in 2.4.0 or 2.4.1" in document["paragraph"]


def test_a_cpu_build_is_not_compared_with_a_cuda_build(project_with_bug, index):
    publish(index, ".xx", cuda="12.1")
    index.add_torch("2.2.2", WORKING, tag="cpu")
    index.add_torch("2.3.1", BUGGY, tag="cpu")
    document = bisect(project_with_bug, "bug.py", "--torch", "2.2..2.3", REPROMATRIX_TORCH_INDEX=f"{index.url}/whl")
    assert changes(document) == [("2.2.2", "2.3.1", "pass", "fail")]
    assert document["changes"][0]["unjudged"] == ["2.3.0"]


def test_a_package_is_bisected_with_the_matrixs_torch_held(project_with_bug, index):
    publish(index, ".")
    index.add("helper", "1.9.0", "FINE = False")
    index.add("helper", "1.10.0", "FINE = False")
    index.add("helper", "1.11.0", "FINE = True")
    project_with_bug.write("matrix.yaml", "matrix: {torch: 2.2.2}\n")
    project_with_bug.write(
        "test_it.py",
        """
        import helper, torch
        def test_fine(): assert helper.FINE
        def test_other(): pass
        """,
    )
    document = bisect(project_with_bug, "test_it.py", "--axis", "helper=1.9..1.11")
    assert changes(document) == [("1.10.0", "1.11.0", "fail", "pass")]
    assert "torch 2.2.2" in document["paragraph"]


def test_repeat_finds_the_value_of_a_variable_that_makes_a_repro_flaky(project_with_bug):
    marker = project_with_bug.folder / "seen"
    project_with_bug.write(
        "sometimes.py",
        f"""
        import os, pathlib
        seen = pathlib.Path({str(marker)!r})
        if "MODE" in os.environ:
            first = not seen.exists()
            seen.touch()
            assert first
        """,
    )
    document = bisect(project_with_bug, "sometimes.py", "--axis", "env.MODE=null,eager", "--repeat", "2")
    assert changes(document) == [("null", "eager", "pass", "flaky")]


def test_ends_that_behave_alike_exit_5_and_suggest_bad(project_with_bug, index):
    publish(index, ".x.")
    completed = project_with_bug.call("bisect", "bug.py", "--torch", "2.2..2.3", expect=5)
    assert "No change was found" in completed.stdout
    assert "--bad" in completed.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["absent.py", "--bad", "2.2.2"],
        ["bug.py", "--bad", "2.2.2", "--match", "("],
        ["bug.py", "--torch", "2.2..2.9"],
    ],
    ids=["no such repro", "bad pattern", "no such release"],
)
def test_bad_input_installs_nothing(project_with_bug, index, arguments):
    publish(index, ".x")
    project_with_bug.call("bisect", *arguments, expect=2)
    assert not any(path.endswith(".whl") for path in index.requests)


def test_a_failure_that_does_not_come_again_blames_no_release(cold_project, index, tmp_path):
    publish(index, ".x")
    once = f"import os, torch\nif not torch.works() and not os.path.exists(mark := {str(tmp_path / 'failed')!r}):\n"
    cold_project.write("bug.py", once + "    os.mkdir(mark)\n    raise ValueError('by chance')\n")
    completed = cold_project.call("bisect", "bug.py", "--torch", "2.2..2.3", "--format", "json", expect=5)
    document = json.loads(completed.stdout)
    assert document["changes"] == []
    assert document["unconfirmed"] == [{"version": "2.3.0", "outcome": "pass", "message": "", "first_outcome": "fail"}]
    confirmation = read_run(run_folders(tmp_path / "project" / "results", sides=True)[-1])
    assert [result.isolation for result in confirmation.results] == ["fresh", "fresh"]
