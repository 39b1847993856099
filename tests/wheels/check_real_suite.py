"""A real library's own suite, unchanged, gets the verdicts that plain pytest gives it in the same cell.

It takes minutes and two real torch releases, so it runs only by name: `pytest tests/wheels/check_real_suite.py`.
"""

import json
import subprocess
import tarfile

import pytest
from support.real_parts import program
from support.user_project import UserProject

VERSION = "0.8.1"
MATRIX = """\
    install: [.]
    repros: [einops/tests, features]
    passenv: [EINOPS_TEST_BACKENDS]
    timeout: 600
    matrix: {torch: [2.5.1, 2.9.1]}
"""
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


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    download = [program("pip"), "download", "-q", "--no-deps", "--no-binary", "einops", f"einops=={VERSION}"]
    subprocess.run(download, cwd=folder, check=True)
    with tarfile.open(folder / f"einops-{VERSION}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    project = UserProject(folder / f"einops-{VERSION}", EINOPS_TEST_BACKENDS="numpy,torch")
    project.write("matrix.yaml", MATRIX)
    project.write("recorder.py", RECORDER)
    for name, text in FEATURES.items():
        project.write(f"features/{name}", text)
    return project


@pytest.fixture(scope="module", params=["torch=2.5.1", "torch=2.9.1"])
def cell(request):
    return request.param


@pytest.fixture(scope="module")
def plain_verdicts(project, cell):
    """What plain pytest makes of each test in this cell."""
    verdicts_file = project.folder / "verdicts.json"
    verdicts_file.unlink(missing_ok=True)
    command = ["python", "-m", "pytest", "-p", "recorder", "einops/tests", "features"]
    process = project.call("shell", cell, "--", *command)
    assert verdicts_file.exists(), process.stdout + process.stderr

    verdicts = json.loads(verdicts_file.read_text())
    einops_verdicts = [verdict for test, verdict in verdicts.items() if test.startswith("einops/")]
    assert einops_verdicts.count("pass") > 50
    assert set(verdicts.values()) == {"pass", "fail", "skip", "xfail"}
    return verdicts


@pytest.mark.parametrize("isolation", ["fork", "xdist"])
def test_every_verdict_equals_that_of_plain_pytest(project, cell, plain_verdicts, isolation):
    results = project.run("--cells", cell, "--isolation", isolation).results
    verdicts = {}
    for result in results:
        verdicts[result["repro"]] = result["known"] or result["outcome"]  # an expected failure is known as "xfail"
    assert verdicts == plain_verdicts
    assert isolation in {result["isolation"] for result in results}
