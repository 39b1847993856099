"""A pass needs every report of a test to pass, whatever the isolation."""

import shlex
import sys

import pytest

TESTS = """
    import unittest, pytest, torch

    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("in teardown")

    @pytest.fixture
    def bad_setup(): raise KeyError("in set-up")

    def test_passes(device, from_conftest): assert (device, from_conftest) == ("cpu", 42)
    def test_fails(): assert 1 + 1 == 3
    def test_teardown(bad_teardown): pass
    def test_setup(bad_setup): pass
    def test_no_fixture(no_such): pass
    def test_skips(): pytest.skip("its own reason")
    def test_says_no_cuda(): raise RuntimeError("Found no NVIDIA driver on your system")
    def test_asserts_cuda(): assert torch.cuda.is_available()
    def test_lacks_a_package(): import no_such
    def test_stops_pytest(): pytest.exit("enough", 0)
    def test_capsys(capsys): print("hello"); assert capsys.readouterr().out == "hello\\n"
    @pytest.mark.xfail
    def test_xfail(): assert False, "as expected"
    @pytest.mark.xfail
    def test_xpass(): pass
    @pytest.mark.xfail(strict=True)
    def test_strict_xpass(): pass
    @pytest.mark.xfail(run=False)
    def test_never_run(): pass
    @pytest.mark.needs("gpus>=2", "cuda")
    def test_needs_gpus(): assert False
    @pytest.mark.needs(packages=["transformer_engine"])
    def test_needs_a_package(): assert False
    @pytest.mark.needs("torch>=2.5", packages=["pytest"])
    def test_needs_are_met(): pass
    @pytest.mark.parametrize("text", ["a::b", "[ x ]"])
    def test_ids(text): assert text == "a::b"

    class Case(unittest.TestCase):
        def test_subtests(self):
            for number in range(3):
                with self.subTest(number): self.assertNotEqual(number, 1)

    torch.cuda = type("Cuda", (), {"is_available": lambda: False})
"""
OUTCOMES = {
    "pass": ["passes", "capsys", "xpass", "needs_are_met", "ids[a::b]"],
    "fail": ["fails", "teardown", "setup", "xfail", "strict_xpass", "ids[[ x ]]"],
    "skip": ["skips", "says_no_cuda", "asserts_cuda", "never_run", "needs_gpus", "needs_a_package"],
    "error": ["no_fixture", "lacks_a_package"],
    "crash": ["stops_pytest"],
}


@pytest.mark.parametrize("isolation", ["fork", "fresh", "xdist"])
def test_verdicts(project, isolation):
    project.write("pytest.ini", "[pytest]\naddopts = -x -n 2 --strict-markers\nfilterwarnings = error")
    project.write("repro/conftest.py", "import pytest\n@pytest.fixture\ndef from_conftest(): return 42")
    project.write("repro/test_kinds.py", TESTS)
    project.write("repro/test_fails_at_import.py", "import torch\ntorch.no_such\ndef test_it(): pass")
    project.write("repro/test_crashes_at_import.py", "import os\nos.abort()\ndef test_it(): pass")
    project.write("repro/test_skips_at_import.py", "import pytest\npytest.importorskip('no_such')\ndef test_it(): pass")
    project.write("repro/test_does_not_parse.py", "def test_it(:")
    project.write("repro/test_empty.py", "")
    project.write("repro/broken/conftest.py", "import no_such")
    project.write("repro/broken/test_under_it.py", "def test_it(): pass")
    report = project.run("--torch", "2.5.1", "--isolation", isolation, expect=1)
    assert report.outcomes() == {
        **{f"test_{name}": outcome for outcome, names in OUTCOMES.items() for name in names},
        "Case::test_subtests": "fail",
        "test_fails_at_import.py": "fail",
        "test_crashes_at_import.py": "crash",
        "test_skips_at_import.py": "skip",
        "test_does_not_parse.py": "error",
        "test_empty.py": "error",
        "test_under_it.py": "error",
    }
    assert {name: known for name, known in report.by_name("known").items() if known} == {"test_xfail": "xfail"}
    assert report.by_name("isolation")["test_passes"] == isolation
    messages = report.by_name("message")
    assert messages["test_fails"] == "AssertionError: assert (1 + 1) == 3"
    assert messages["test_teardown"] == "OSError: in teardown"
    assert messages["test_skips"] == "its own reason"
    assert messages["test_fails_at_import.py"].startswith("AttributeError")
    assert messages["test_under_it.py"].startswith("ModuleNotFoundError")
    assert "assert 1 + 1 == 3" in report.log("test_fails")


def test_every_test_has_its_own_fixtures(project):
    fixture = "import pytest\n@pytest.fixture(scope='session')\ndef seen(): return []\n"
    project.write(
        "repro/test_own.py", fixture + "".join(f"def test_{n}(seen): seen += [1]; assert seen == [1]\n" for n in "abc")
    )
    assert list(project.run("--torch", "2.5.1", expect=0).outcomes().values()) == ["pass"] * 3


def test_the_printed_command_reruns_just_the_failure(project):
    project.write("matrix.yaml", "matrix: {torch: [2.5.1, 2.6.0]}")
    text = "import pytest, torch\n@pytest.mark.parametrize('x', ['a b', '$c'])\n"
    project.write("repro/test_x.py", text + "def test_x(x): assert (x, torch.__version__) != ('$c', '2.6.0')")
    table = project.call("run", expect=1).stdout
    published = (project.folder / "results" / "compatibility.md").read_text()
    (command,) = (line.partition("rerun: repromatrix")[2] for line in table.splitlines() if "rerun:" in line)
    project.call("-c", f"{shlex.quote(sys.executable)} -m repromatrix {command}", program=["sh"], expect=1)
    report = project.report()
    assert [(one["cell"], one["repro"]) for one in report.results] == [
        ("torch2.6.0-cpu", "repro/test_x.py::test_x[$c]")
    ]
    assert report.cells["torch2.5.1-cpu"]["reason"] == "not selected"
    assert (project.folder / "results" / "compatibility.md").read_text() == published


@pytest.mark.parametrize(
    ("arguments", "environ", "code", "outcomes"),
    [
        (["repro/test_x.py::test_on"], {}, 1, {"test_on": "error"}),
        ([], {"REPROMATRIX_PYTEST_ARGS": "-kone"}, 0, {"test_one": "pass"}),
        ([], {"REPROMATRIX_PYTEST_ARGS": "-knothing"}, 5, {"test_x.py": "not-run"}),
        ([], {"REPROMATRIX_PYTEST_ARGS": "--no-such-option"}, 1, {"test_x.py": "error"}),
        ([], {"REPROMATRIX_PYTEST_ARGS": "--setup-only"}, 1, {"test_one": "error", "test_two": "error"}),
    ],
)
def test_what_is_not_called_never_passes(project, arguments, environ, code, outcomes):
    project.write("repro/test_x.py", "def test_one(): pass\ndef test_two(): pass")
    assert project.run(*arguments, "--torch", "2.5.1", expect=code, **environ).outcomes() == outcomes


def test_each_test_of_a_file_that_cannot_be_forked_says_why(project):
    tests = "def test_a(): assert 0\ndef test_b(): assert 0"
    project.write("repro/test_late.py", f"import os\nos.environ['READ_AT_IMPORT'] = '1'\nimport torch\n{tests}")
    report = project.run("--torch", "2.5.1")
    assert report.by_name("isolation") == {"test_a": "fresh", "test_b": "fresh"}
    assert "because it changes the environment before importing torch" in report.log("test_b")
