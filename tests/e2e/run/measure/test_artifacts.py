"""The `artifacts` setting, with simulated torch."""

import pytest

SECRET = "k3y-that-must-not-be-stored"
MATRIX = """
    tests: [tests]
    passenv: [TOKEN]
    artifacts: ["*.txt", out, "**/.hidden"]
    matrix: {torch: 2.5.1}
"""
TESTS = r"""
    import os, pathlib

    def test_writes():
        pathlib.Path("out/deep").mkdir(parents=True)
        pathlib.Path("out/deep/data.bin").write_bytes(b"\0\xff\r\n")
        pathlib.Path("out/key.bin").write_bytes(b"\0" + os.environb[b"TOKEN"])
        pathlib.Path("out/key.log").write_text("key: " + os.environ["TOKEN"])
        with open("out/huge", "wb") as huge:
            huge.truncate(33 * 2**20)
        pathlib.Path("tests/.hidden").write_text("hidden")
        pathlib.Path("out/link").symlink_to(os.__file__)
        pathlib.Path("unlisted.xml").write_text("unlisted")

    def test_crashes():
        pathlib.Path("same.txt").write_text("before")
        os.abort()

    def test_goes_on():
        pathlib.Path("same.txt").write_text("after")
        os.makedirs("out/key.log")  # a file of this name is already kept
        pathlib.Path("out/key.log/inner").touch()
"""


@pytest.mark.parametrize("isolation", ["session", "fork"])
def test_what_a_suite_wrote_is_kept_without_its_secrets(new_project, isolation):
    project = new_project({"matrix.yaml": MATRIX, "tests/test_it.py": TESTS, "old.txt": "not written by a test"})

    report = project.run("--isolation", isolation, "-j", "1", TOKEN=SECRET, expect=1)

    [folder] = project.folder.glob("results/runs/*/artifacts/torch2.5.1-cpu")
    kept = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    log = kept.pop("out/key.log")
    assert log.startswith(b"key: ")
    assert SECRET.encode() not in log
    assert kept == {
        "out/deep/data.bin": b"\0\xff\r\n",
        "tests/.hidden": b"hidden",
        "same.txt": b"before",
        "same.2.txt": b"after",
    }
    assert "out/key.bin is not kept: it is binary, and holds a secret" in report.progress
    assert "secrets were masked in the artifact out/key.log" in report.progress
    assert "out/key.log/inner is not kept" in report.progress
    assert "out/huge is not kept" in report.progress


@pytest.mark.parametrize("glob", ["/etc/passwd", "../up.xml", "~/home.xml", ".", "a**.xml"])
def test_a_glob_that_cannot_name_files_of_the_project_is_refused(new_project, glob):
    project = new_project({"matrix.yaml": f"matrix: {{torch: 2.5.1}}\nartifacts: ['{glob}']"})
    errors = project.call("plan", expect=2).stderr
    assert "matrix.yaml:2" in errors
    assert f"artifact '{glob}'" in errors
