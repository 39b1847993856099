"""The bisect command, with the real engine and uv, on simulated releases of torch."""

import json

import pytest

RELEASES = ["2.2.2", "2.3.0", "2.3.1", "2.4.0", "2.4.1", "2.5.0", "2.5.1", "2.6.0"]
SCRIPT = "import torch\nassert torch.works(), 'wrong result'\n"


def publish(index, history, **more):
    """For each release: `.` works, `x` has the bug, `o` lacks the function, `?` cannot be installed."""
    for version, letter in zip(RELEASES, history, strict=False):
        code = "" if letter == "o" else f"def works(): return {letter != 'x'}\n"
        index.add_torch(version, code, requires=["withdrawn-package"] if letter == "?" else (), **more)


def bisect(project, *arguments, expect=0, **environ):
    return json.loads(project.call("bisect", *arguments, "--format", "json", expect=expect, **environ).stdout)


def changes(found):
    return [(change["before"], change["after"], change["from"], change["to"]) for change in found["changes"]]


@pytest.fixture
def user(cold_project):
    cold_project.write("bug.py", SCRIPT)
    return cold_project


def test_a_break_within_its_budget_and_again_from_the_cache(user, index):
    publish(index, "....xxxx")
    found = bisect(user, "bug.py", "--torch", "2.2..2.6")
    assert changes(found) == [("2.4.0", "2.4.1", "pass", "fail")]
    assert [step["version"] for step in found["tried"][:2]] == ["2.2.2", "2.6.0"]
    assert len({path for path in index.requests if path.startswith("/simple/torch/torch-")}) <= 3 + 2
    again = user.call("bisect", "bug.py", "--torch", "2.3.1..2.4.1", expect=0)
    assert "https://github.com/pytorch/pytorch/compare/v2.4.0...v2.4.1" in again.stdout
    assert "there is no run" in user.call("report", expect=2).stderr


def test_outward_past_a_release_that_cannot_be_installed_and_an_older_failure(user, index):
    publish(index, "oxx?.")
    found = bisect(user, "bug.py", "--bad", "2.3.1")
    assert changes(found) == [("2.2.2", "2.3.0", "fail", "fail"), ("2.3.1", "2.4.1", "fail", "pass")]
    assert "2.2.2 is not the same bug" in found["paragraph"]
    assert "came in 2.4.0 or 2.4.1" in found["paragraph"]


def test_a_cpu_build_is_not_compared_with_a_cuda_build(user, index):
    publish(index, ".xx", cuda="12.1")
    index.add_torch("2.2.2", "def works(): return True\n", tag="cpu")
    index.add_torch("2.3.1", "def works(): return False\n", tag="cpu")
    found = bisect(user, "bug.py", "--torch", "2.2..2.3", REPROMATRIX_TORCH_INDEX=f"{index.url}/whl")
    assert changes(found) == [("2.2.2", "2.3.1", "pass", "fail")]
    assert found["changes"][0]["unjudged"] == ["2.3.0"]


def test_a_package_with_the_matrixs_torch_held(user, index):
    publish(index, ".")
    for version in ("1.9.0", "1.10.0", "1.11.0"):
        index.add("helper", version, f"FINE = {version == '1.11.0'}")
    user.write("matrix.yaml", "matrix: {torch: 2.2.2}\n")
    user.write("test_it.py", "import helper, torch\ndef test_fine(): assert helper.FINE\ndef test_other(): pass\n")
    found = bisect(user, "test_it.py", "--axis", "helper=1.9..1.11")
    assert changes(found) == [("1.10.0", "1.11.0", "fail", "pass")]
    assert "torch 2.2.2" in found["paragraph"]


def test_a_variable_and_a_repeated_verdict(user):
    user.write(
        "sometimes.py",
        f"""
        import os, pathlib
        seen = pathlib.Path({str(user.folder / "seen")!r})
        if "MODE" in os.environ:
            first = not seen.exists()
            seen.touch()
            assert first
        """,
    )
    found = bisect(user, "sometimes.py", "--axis", "env.MODE=null,eager", "--repeat", "2")
    assert changes(found) == [("null", "eager", "pass", "flaky")]


def test_nothing_changes(user, index):
    publish(index, ".x.")
    done = user.call("bisect", "bug.py", "--torch", "2.2..2.3", expect=5)
    assert "No change was found" in done.stdout and "--bad" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [["absent.py", "--bad", "2.2.2"], ["bug.py", "--bad", "2.2.2", "--match", "("], ["bug.py", "--torch", "2.2..2.9"]],
)
def test_bad_input_installs_nothing(user, index, arguments):
    publish(index, ".x")
    user.call("bisect", *arguments, expect=2)
    assert not any(path.endswith(".whl") for path in index.requests)
