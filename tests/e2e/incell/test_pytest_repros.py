"""A pass needs every report of a test to pass, whatever the isolation."""

import shlex
import sys

import pytest

PYTEST_INI = """
    [pytest]
    addopts = -x -n 2 --strict-markers
    filterwarnings = error
"""
CONFTEST = """
    import pytest

    @pytest.fixture
    def from_conftest():
        return 42
"""
EVERY_KIND_OF_TEST = """
    import unittest, pytest, torch

    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("in teardown")

    @pytest.fixture
    def bad_setup():
        raise KeyError("in set-up")

    def test_passes(device, from_conftest):
        assert device == "cpu"
        assert from_conftest == 42

    def test_fails():
        assert 1 + 1 == 3

    def test_teardown(bad_teardown):
        pass

    def test_setup(bad_setup):
        pass

    def test_no_fixture(no_such):
        pass

    def test_skips():
        pytest.skip("its own reason")

    def test_says_no_cuda():
        raise RuntimeError("Found no NVIDIA driver on your system")

    def test_asserts_cuda():
        assert torch.cuda.is_available()

    def test_lacks_a_package():
        import no_such

    def test_stops_pytest():
        pytest.exit("enough", 0)

    def test_capsys(capsys):
        print("hello")
        assert capsys.readouterr().out == "hello\\n"

    @pytest.mark.xfail
    def test_xfail():
        assert False, "as expected"

    @pytest.mark.xfail
    def test_xpass():
        pass

    @pytest.mark.xfail(strict=True)
    def test_strict_xpass():
        pass

    @pytest.mark.xfail(run=False)
    def test_never_run():
        pass

    @pytest.mark.needs("gpus>=2", "cuda")
    def test_needs_gpus():
        assert False

    @pytest.mark.needs(packages=["transformer_engine"])
    def test_needs_a_package():
        assert False

    @pytest.mark.needs("torch>=2.5", packages=["pytest"])
    def test_needs_are_met():
        pass

    @pytest.mark.parametrize("text", ["a::b", "[ x ]"])
    def test_ids(text):
        assert text == "a::b"

    class Case(unittest.TestCase):
        def test_subtests(self):
            for number in range(3):
                with self.subTest(number):
                    self.assertNotEqual(number, 1)

    torch.cuda = type("Cuda", (), {"is_available": lambda: False})
"""
FILES_THAT_YIELD_NO_TEST = {
    "test_fails_at_import.py": "import torch\ntorch.no_such\ndef test_it(): pass",
    "test_crashes_at_import.py": "import os\nos.abort()\ndef test_it(): pass",
    "test_skips_at_import.py": "import pytest\npytest.importorskip('no_such')\ndef test_it(): pass",
    "test_does_not_parse.py": "def test_it(:",
    "test_empty.py": "",
    "broken/conftest.py": "import no_such",
    "broken/test_under_it.py": "def test_it(): pass",
}
OUTCOMES = {
    "test_passes": "pass",
    "test_fails": "fail",
    "test_teardown": "fail",
    "test_setup": "fail",
    "test_no_fixture": "error",
    "test_skips": "skip",
    "test_says_no_cuda": "skip",
    "test_asserts_cuda": "skip",
    "test_lacks_a_package": "error",
    "test_stops_pytest": "crash",
    "test_capsys": "pass",
    "test_xfail": "fail",
    "test_xpass": "pass",
    "test_strict_xpass": "fail",
    "test_never_run": "skip",
    "test_needs_gpus": "skip",
    "test_needs_a_package": "skip",
    "test_needs_are_met": "pass",
    "test_ids[a::b]": "pass",
    "test_ids[[ x ]]": "fail",
    "Case::test_subtests": "fail",
    "test_fails_at_import.py": "fail",
    "test_crashes_at_import.py": "crash",
    "test_skips_at_import.py": "skip",
    "test_does_not_parse.py": "error",
    "test_empty.py": "error",
    "test_under_it.py": "error",
}
SHARE_A_SESSION_FIXTURE = """
    import pytest

    @pytest.fixture(scope="session")
    def seen():
        return []

    def test_a(seen):
        seen.append(1)
        assert seen == [1]

    def test_b(seen):
        seen.append(1)
        assert seen == [1]

    def test_c(seen):
        seen.append(1)
        assert seen == [1]
"""
FAILS_IN_ONE_CASE = """
    import pytest, torch

    @pytest.mark.parametrize("x", ["a b", "$c"])
    def test_x(x):
        assert (x, torch.__version__) != ("$c", "2.6.0")
"""
SETS_A_VARIABLE_BEFORE_TORCH = """
    import os
    os.environ["READ_AT_IMPORT"] = "1"
    import torch

    def test_a():
        assert 0

    def test_b():
        assert 0
"""


@pytest.mark.parametrize("isolation", ["fork", "fresh", "xdist"])
def test_each_kind_of_test_gets_its_outcome_and_message(project, isolation):
    project.write("pytest.ini", PYTEST_INI)
    project.write("repro/conftest.py", CONFTEST)
    project.write("repro/test_kinds.py", EVERY_KIND_OF_TEST)
    for name, source in FILES_THAT_YIELD_NO_TEST.items():
        project.write(f"repro/{name}", source)

    report = project.run("--torch", "2.5.1", "--isolation", isolation, expect=1)

    # The test that stops pytest spoils the end of xdist's session, so that is judged without it.
    assert report.outcomes() == ({**OUTCOMES, "repro": "pass"} if isolation == "xdist" else OUTCOMES)
    known_failures = {name: known for name, known in report.by_name("known").items() if known}
    assert known_failures == {"test_xfail": "xfail"}
    assert report.by_name("isolation")["test_passes"] == isolation
    messages = report.by_name("message")
    assert messages["test_fails"] == "AssertionError: assert (1 + 1) == 3"
    assert messages["test_teardown"] == "OSError: in teardown"
    assert messages["test_skips"] == "its own reason"
    assert messages["test_fails_at_import.py"].startswith("AttributeError")
    assert messages["test_under_it.py"].startswith("ModuleNotFoundError")
    assert "assert 1 + 1 == 3" in report.log("test_fails")


def test_every_test_has_its_own_fixtures(project):
    project.write("repro/test_own.py", SHARE_A_SESSION_FIXTURE)
    report = project.run("--torch", "2.5.1", expect=0)
    assert report.outcomes() == {"test_a": "pass", "test_b": "pass", "test_c": "pass"}


def test_the_printed_command_reruns_just_the_failure(project):
    project.write("matrix.yaml", "matrix: {torch: [2.5.1, 2.6.0]}")
    project.write("repro/test_x.py", FAILS_IN_ONE_CASE)
    table = project.call("run", expect=1).stdout
    published_file = project.folder / "results" / "compatibility.md"
    published = published_file.read_text()

    [rerun_line] = [line for line in table.splitlines() if "rerun:" in line]
    _, _, arguments = rerun_line.partition("rerun: repromatrix")
    project.call("-c", f"{shlex.quote(sys.executable)} -m repromatrix {arguments}", program=["sh"], expect=1)

    report = project.report()
    [result] = report.results
    assert result["cell"] == "torch2.6.0-cpu"
    assert result["repro"] == "repro/test_x.py::test_x[$c]"
    assert report.cells["torch2.5.1-cpu"]["reason"] == "not selected"
    assert published_file.read_text() == published


@pytest.mark.parametrize(
    ("arguments", "environ", "code", "outcomes"),
    [
        (["repro/test_x.py::test_on"], {}, 1, {"test_on": "error"}),
        ([], {"REPROMATRIX_PYTEST_ARGS": "-kone"}, 0, {"test_one": "pass", "test_two": "not-run"}),
        (
            [],
            {"REPROMATRIX_PYTEST_ARGS": "-knothing"},
            5,
            dict.fromkeys(["test_x.py", "test_one", "test_two"], "not-run"),
        ),
        ([], {"REPROMATRIX_PYTEST_ARGS": "--no-such-option"}, 1, {"test_x.py": "error"}),
        ([], {"REPROMATRIX_PYTEST_ARGS": "--setup-only"}, 1, {"test_one": "error", "test_two": "error"}),
    ],
)
def test_a_test_that_is_not_called_never_passes(project, arguments, environ, code, outcomes):
    project.write("repro/test_x.py", "def test_one(): pass\ndef test_two(): pass")
    report = project.run(*arguments, "--torch", "2.5.1", expect=code, **environ)
    assert report.outcomes() == outcomes


def test_each_test_of_a_file_that_cannot_be_forked_says_why(project):
    project.write("repro/test_late.py", SETS_A_VARIABLE_BEFORE_TORCH)
    report = project.run("--torch", "2.5.1")
    assert report.by_name("isolation") == {"test_a": "fresh", "test_b": "fresh"}
    assert "because it does not start by importing torch" in report.log("test_b")
