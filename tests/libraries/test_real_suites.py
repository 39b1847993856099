"""Real libraries' own suites, unchanged, get the verdicts that plain pytest gives them in the same cell.

It downloads and compiles, so it runs only by name: `nox -s libraries`.
"""

import json
import subprocess
import sys
import tarfile
from collections import Counter
from typing import NamedTuple

import pytest
from support.real_parts import program
from support.user_project import UserProject


class Library(NamedTuple):
    version: str
    tests: list[str]
    fewest_passes: int
    pytest_args: tuple[str, ...] = ()
    isolations: tuple[str, ...] = ("session",)
    is_compiled: bool = False


LIBRARIES = {
    "einops": Library("0.8.1", ["einops/tests", "features"], 50, isolations=("session", "fork", "xdist")),
    "opt_einsum": Library("3.4.0", ["opt_einsum/tests"], 5000),
    # By default, its tests would import the source folder, which lacks the extension.
    # Its checks of gradients take minutes.
    "torchlpc": Library(
        "0.7.2", ["tests"], 10, pytest_args=("--import-mode=append", "--ignore=tests/test_grad.py"), is_compiled=True
    ),
}
TORCHES = ["2.5.1", "2.9.1"]
WHERE_IS_TORCH = "import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])"

# Plain pytest's verdicts, in the table's words.
RECORDER = """\
    import json, os
    verdicts = {}

    def pytest_runtest_logreport(report):
        if report.failed:
            verdicts[report.nodeid] = "fail"
        elif report.skipped:
            verdicts[report.nodeid] = "xfail" if hasattr(report, "wasxfail") else "skip"
        elif report.when == "call":
            verdicts.setdefault(report.nodeid, "pass")

    def pytest_sessionfinish():
        with open(os.path.join(os.path.dirname(__file__), "verdicts.json"), "w") as file:
            json.dump(verdicts, file)
"""
# What einops' suite does not use, in a folder beside it.
FEATURES = {
    "conftest.py": """\
        import pytest
        from shapes import SHAPES

        def pytest_generate_tests(metafunc):
            if "shape" in metafunc.fixturenames:
                metafunc.parametrize("shape", SHAPES, ids=str)

        @pytest.fixture(scope="session", params=["float32", "int64"])
        def dtype(request):
            return request.param

        @pytest.fixture
        def fails_afterwards():
            yield
            raise OSError("in teardown")
    """,
    "shapes.py": "SHAPES = [(2,) * rank for rank in (1, 2)]\n",
    "making.py": """\
        import torch
        CPU = torch.device("cpu")

        def ones(shape, dtype):
            return torch.ones(shape, dtype=getattr(torch, dtype), device=CPU)
    """,
    "test_features.py": """\
        import unittest
        import einops, pytest
        from making import ones

        def test_mean(shape, dtype):
            assert einops.reduce(ones(shape, dtype), "... ->", "mean") == 1

        def test_teardown(fails_afterwards): pass

        def test_fixture_of_a_plugin(worker_id): assert worker_id

        @pytest.mark.parametrize("text", ["a::b", "c [d]/e", "\\xe9", pytest.param("", marks=pytest.mark.xfail)])
        def test_ids(text): assert text

        @pytest.mark.xfail
        def test_unexpected_pass(): pass

        @pytest.mark.xfail(strict=True)
        def test_strict_unexpected_pass(): pass

        class Cases(unittest.TestCase):
            @classmethod
            def setUpClass(cls): cls.ready = True
            def test_ready(self): self.assertTrue(self.ready)
            @unittest.skip("never")
            def test_skipped(self): pass
            @unittest.expectedFailure
            def test_expected(self): self.fail()
    """,
}


@pytest.fixture(scope="module", params=LIBRARIES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def project(tmp_path_factory, name):
    library = LIBRARIES[name]
    folder = unpack(name, tmp_path_factory.mktemp(name))
    project = UserProject(folder, EINOPS_TEST_BACKENDS="numpy,torch")
    matrix = {
        "install": ["."],
        "tests": library.tests,
        "pytest-args": library.pytest_args,
        "passenv": ["EINOPS_TEST_BACKENDS"],
        "timeout": 600,
        "matrix": {"torch": TORCHES},
    }
    project.write("matrix.yaml", json.dumps(matrix))
    project.write("../plugins/recorder.py", RECORDER)
    if "features" in library.tests:
        for file, text in FEATURES.items():
            project.write(f"features/{file}", text)
    return project


def unpack(name, folder):
    """Download a library's source package, and return the folder of its files."""
    library = LIBRARIES[name]
    user = UserProject(folder)
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", name]
    download.append(f"{name}=={library.version}")
    if library.is_compiled:  # pip runs its setup.py, and would download another torch for that
        program("c++")
        found = user.call("shell", "--torch", TORCHES[0], f"torch={TORCHES[0]}", "--", "python", "-c", WHERE_IS_TORCH)
        user.environ["PYTHONPATH"] = found.stdout.strip()
        download.append("--no-build-isolation")
    subprocess.run(download, cwd=folder, env=user.environ, check=True)
    with tarfile.open(folder / f"{name}-{library.version}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"{name}-{library.version}"


def plain_verdicts(project, library, cell):
    """Return what plain pytest makes of each test in this cell."""
    plugins = project.folder.parent / "plugins"
    verdicts_file = plugins / "verdicts.json"
    verdicts_file.unlink(missing_ok=True)
    # Like the `pytest` program, and unlike `python -m pytest`, this keeps the working folder off the path.
    start = f"import sys; sys.path[0] = {str(plugins)!r}; import pytest; pytest.main()"
    arguments = ["-p", "recorder", *library.pytest_args, *library.tests]
    process = project.call("shell", cell, "--", "python", "-c", start, *arguments)
    assert verdicts_file.exists(), process.stdout + process.stderr
    return json.loads(verdicts_file.read_text())


@pytest.mark.parametrize("torch", TORCHES)
def test_every_verdict_equals_that_of_plain_pytest(name, project, torch):
    library = LIBRARIES[name]
    cell = f"torch={torch}"
    expected = plain_verdicts(project, library, cell)
    counts = Counter(expected.values())
    print(f"\n{name} on torch {torch}: {dict(counts)}", file=sys.stderr)
    assert counts["pass"] >= library.fewest_passes

    for isolation in library.isolations:
        results = project.run("--cells", cell, "--isolation", isolation).results
        # An expected failure is known as "xfail".
        assert {result["repro"]: result["known"] or result["outcome"] for result in results} == expected
        assert isolation in {result["isolation"] for result in results}


@pytest.mark.parametrize("name", ["torchlpc"], indirect=True)
def test_editing_a_test_does_not_compile_the_extension_again(project):
    project.run("-k", "test_scan_equiv", expect=0)
    file = project.folder / "tests/test_extension.py"
    original = file.read_text()
    try:
        file.write_text(f"{original}\ndef test_added(): import torchlpc._C\n")
        report = project.run("-k", "test_added", expect=0)
    finally:
        file.write_text(original)
    assert [result["outcome"] for result in report.results] == ["pass"] * len(TORCHES)
    assert "building" not in report.progress
