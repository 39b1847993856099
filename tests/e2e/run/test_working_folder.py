"""The working folder is throwaway: it behaves as the project does under plain python, and the project is unchanged."""

import os
import subprocess

import pytest
from support.real_parts import missing

from repromatrix.incell.workdir.copying import MOST_BYTES

PROJECT = {
    "matrix.yaml": "matrix: {torch: 2.5.1, env: {M: [a, b]}}",
    "notes.txt": "keep",
    "data/a.cfg": "bad",
    "out/old.txt": "old",
    "cache/.keep": "",
}
AS_IT_WAS = """
import os, pathlib, shutil
assert open("notes.txt").read() == "keep" and os.listdir("out") == ["old.txt"] and os.listdir("cache") == [".keep"]
"""
REPROS = {
    "builds_once.py": "open('cache/model.txt', 'x')",
    "overwrites.py": "open('notes.txt', 'w').write('gone')",
    "removes.py": "shutil.rmtree('out'); os.remove('notes.txt')",
    "renames.py": "os.rename('notes.txt', 'cache/notes.txt'); shutil.move('out', 'moved')",
    "beside_itself.py": "pathlib.Path(__file__).parent.parent.joinpath('notes.txt').write_text('gone')",
    "walks.py": "assert [path.read_text() for path in pathlib.Path().rglob('*.cfg')] == ['bad']",
    "test_changes.py": """
import pytest
@pytest.mark.parametrize("turn", range(3))
def test_a(turn):
    assert open("notes.txt").read() == "keep"
    open("notes.txt", "a").write("!")
    open("cache/made.txt", "x")
""",
}
LARGE_FILE = "weights.bin"
UNPROTECTED = "a repro could change the project's own"


def contents(project):
    files = [path for path in project.folder.rglob("*") if path.is_file() and path.name != LARGE_FILE]
    return {path: path.read_bytes() for path in files if not path.is_relative_to(project.folder / "results")}


def add_large_file(project):
    os.truncate(project.write(LARGE_FILE, "head"), 32 * MOST_BYTES)  # sparse


def run_and_expect_no_change(project, *arguments, **environ):
    before = contents(project)
    report = project.run("repro", *arguments, expect=0, **environ)
    assert {result["outcome"] for result in report.results} == {"pass"}
    assert {result["repro"].partition("::")[0] for result in report.results} >= {f"repro/{name}" for name in REPROS}
    assert contents(project) == before
    return report


@pytest.fixture
def project(new_project):
    return new_project({**PROJECT, **{f"repro/{name}": AS_IT_WAS + text for name, text in REPROS.items()}})


def test_a_small_project_is_copied(project, backend):
    report = run_and_expect_no_change(project, "--backend", backend)
    assert UNPROTECTED not in report.progress


def test_an_overlay_protects_a_large_file_too(project):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], check=False).returncode:
        missing("this user may not have a mount namespace")
    add_large_file(project)
    project.write("repro/replaces.py", f"open({LARGE_FILE!r}, 'w').write('gone')")

    report = run_and_expect_no_change(project)

    assert UNPROTECTED not in report.progress
    assert (project.folder / LARGE_FILE).stat().st_size > MOST_BYTES


def test_without_an_overlay_a_large_file_is_linked_and_that_is_said_once(project):
    add_large_file(project)
    project.write("repro/reads.py", f"assert open({LARGE_FILE!r}).read(4) == 'head'")
    scratch = project.folder / "results/scratch"  # an overlay cannot keep its changes inside what it covers
    scratch.mkdir(parents=True)

    report = run_and_expect_no_change(project, TMPDIR=str(scratch))

    (warning,) = [line for line in report.progress.splitlines() if UNPROTECTED in line]
    assert LARGE_FILE in warning


def test_a_container_cannot_change_a_large_file(project, engine):
    add_large_file(project)
    project.write("replaces.py", f"assert open({LARGE_FILE!r}).read(4) == 'head'\nopen({LARGE_FILE!r}, 'w')")
    report = project.run("replaces.py", "--backend", "docker", "--cells", "env.M=a")
    assert report.outcomes() == {"replaces.py": "error"}
    assert "Read-only file system" in report.by_name("message")["replaces.py"]
    assert (project.folder / LARGE_FILE).stat().st_size > MOST_BYTES
