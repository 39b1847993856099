"""pytest says what tests there are, with the project's own configuration."""

import sys

import pytest

PASSES = "def test_a(): pass"
FAILS = "def test_a(): assert False"
WARNS = "import warnings\ndef test_a(): warnings.warn('old')"
FAILING_SCRIPT = "assert False"


def ini(*lines):
    return "\n".join(["[pytest]", *lines])


# A folder's name: its files, and the outcome of each of its results.
FOLDERS = {
    "found_by_running": (
        {
            "_base.py": "import unittest\nclass Base(unittest.TestCase): pass",
            "test_inherits.py": "from _base import Base\nprint()\nclass Model(Base):\n  def test_a(self): self.fail()",
            "test_generated.py": """
                def make(n):
                    def test(): assert n < 1
                    return test
                for n in range(2):
                    globals()[f"test_{n}"] = make(n)
            """,
            "test_local_name.py": "print()\ndef test_loss():\n    test_loss = 0.9\n    assert test_loss < 0.5",
        },
        {
            "test_inherits.py::Model::test_a": "fail",
            "test_generated.py::test_0": "pass",
            "test_generated.py::test_1": "fail",
            "test_local_name.py::test_loss": "fail",
        },
    ),
    "declined": (
        {
            "conftest.py": """
                def pytest_collection_modifyitems(items):
                    items[:] = [item for item in items if "dropped" not in item.nodeid]
            """,
            "test_dropped.py": FAILS,
            "test_init.py": "print()\nclass TestA:\n  def __init__(self): pass\n  def test_a(self): assert False",
            "test_class_name.py": "print()\nclass Checks:\n  def test_a(self): assert False",
            "test_nested.py": "print()\nclass Ops:\n  class TestAdd:\n    def test_a(self): assert False",
        },
        dict.fromkeys(["test_dropped.py", "test_init.py", "test_class_name.py", "test_nested.py"], "not-run"),
    ),
    "addopts_path": (
        {"pytest.ini": ini("addopts = addopts_path"), "test_good.py": PASSES, "test_bad.py": FAILS},
        {"test_good.py::test_a": "pass", "test_bad.py::test_a": "fail"},
    ),
    "addopts_marks": (
        {
            "pytest.ini": ini("addopts = -x -m 'not slow'", "markers = slow"),
            "test_marks.py": f"import pytest\n{FAILS}\ndef test_b(): pass\n@pytest.mark.slow\ndef test_c(): assert 0",
        },
        {"test_marks.py::test_a": "fail", "test_marks.py::test_b": "pass"},
    ),
    "doctests": (
        {
            "pytest.ini": ini("addopts = --doctest-modules --doctest-glob=*.rst"),
            "ops.py": "print(end='')\ndef f():\n    '''\n    >>> f()\n    2\n    '''\n    return 1",
            "guide.rst": ">>> 1 + 1\n3\n",
        },
        {"ops.py::ops.f": "fail", "guide.rst::guide.rst": "fail"},
    ),
    "ignored": (
        {
            "pytest.ini": ini("addopts = --ignore=ignored/gpu --ignore-glob=*_wip.py", "norecursedirs = vendor"),
            "conftest.py": """
                collect_ignore = ["listed.py"]
                def pytest_ignore_collect(collection_path):
                    return collection_path.name == "test_hooked.py" or None
            """,
            "gpu/test_old.py": FAILS,
            "gpu/script.py": FAILING_SCRIPT,
            "vendor/script.py": FAILING_SCRIPT,
            "script_wip.py": FAILING_SCRIPT,
            "listed.py": FAILING_SCRIPT,
            "test_hooked.py": FAILS,
            "test_kept.py": PASSES,
        },
        {"test_kept.py::test_a": "pass"},
    ),
    "renamed": (
        {
            "pyproject.toml": """
                [tool.pytest.ini_options]
                python_files = ["check_*.py", "_spec.py"]
                python_classes = ["Describe"]
                python_functions = ["it_*"]
            """,
            "check_ops.py": "print()\ndef it_adds(): assert 0\nclass DescribeOps:\n  def it_works(self): pass",
            "_spec.py": "def it_is_private(): assert 0",
        },
        {
            "check_ops.py::it_adds": "fail",
            "check_ops.py::DescribeOps::it_works": "pass",
            "_spec.py::it_is_private": "fail",
        },
    ),
    "own_collector": (
        {
            "conftest.py": """
                import pytest
                class Case(pytest.Item):
                    def runtest(self): assert self.path.read_text() == "good"
                class Cases(pytest.File):
                    def collect(self): yield Case.from_parent(self, name="case")
                def pytest_collect_file(file_path, parent):
                    if file_path.suffix == ".case": return Cases.from_parent(parent, path=file_path)
            """,
            "one.case": "bad",
        },
        {"one.case::case": "fail"},
    ),
    "left_out": (
        {
            "_private.py": FAILING_SCRIPT,
            "noxfile.py": FAILING_SCRIPT,
            "setup.py": FAILING_SCRIPT,
            "run_tests.py": "import pytest\npytest.main([])\nassert False",
            "helper.py": "def f(): pass",
            "test_uses.py": f"import helper\n{PASSES}",
        },
        {"test_uses.py::test_a": "pass"},
    ),
    "strict": (
        {"pytest.ini": ini("filterwarnings = error", "addopts = --strict-config"), "test_warns.py": WARNS},
        {"test_warns.py::test_a": "fail"},
    ),
    "lenient": ({"test_also_warns.py": WARNS}, {"test_also_warns.py::test_a": "pass"}),
    "linked": ({"test_own.py": PASSES}, {"test_own.py::test_a": "pass", "link/test_shared.py::test_a": "fail"}),
    "words_about_gpus": (
        {
            "test_words.py": """
                import pytest
                def test_a():
                    with pytest.raises(RuntimeError, match="No CUDA GPUs are available"):
                        raise RuntimeError("index out of range")
            """
        },
        {"test_words.py::test_a": "fail"},
    ),
}


def run_folders(new_project, folders, *options):
    project = new_project({"elsewhere/test_shared.py": FAILS})
    for folder, (files, _) in FOLDERS.items():
        for name, text in files.items():
            project.write(f"{folder}/{name}", text)
    (project.folder / "linked/link").symlink_to("../elsewhere")
    return project.run(*folders, *options, expect=1)


@pytest.fixture(scope="module")
def report(new_project):
    return run_folders(new_project, FOLDERS)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_has_the_results_that_pytest_gives(report, results_in, folder):
    _, expected = FOLDERS[folder]
    assert results_in(report, folder) == expected


def test_each_folder_keeps_its_own_configuration_under_xdist(new_project, results_in):
    folders = ["addopts_path", "strict", "lenient", "linked"]
    report = run_folders(new_project, folders, "--isolation", "xdist")
    for folder in folders:
        _, expected = FOLDERS[folder]
        assert results_in(report, folder) == expected


@pytest.mark.parametrize("isolation", ["fork", "xdist"])
def test_our_plugins_raise_no_warning_in_an_installed_project(project, isolation):
    project.write("matrix.yaml", "{install: [.], matrix: {torch: 2.5.1}}")
    project.write("test_a.py", "import strict\ndef test_a(): pass")
    project.write("strict.py", "")
    project.write("pytest.ini", ini("filterwarnings = error"))
    project.write("pyproject.toml", OWN_BUILD)
    project.write("tools/backend.py", BUILD_BACKEND)
    assert project.run("test_a.py", "--isolation", isolation, expect=0).outcomes() == {"test_a": "pass"}


OWN_BUILD = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["tools"]
[project]
name = "strict"
version = "1"
"""
BUILD_BACKEND = r"""
import zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    name = "strict-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("strict.py")
        wheel.writestr("strict-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: strict\nVersion: 1\n")
        wheel.writestr("strict-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("strict-1.dist-info/RECORD", "")
    return name
"""


@pytest.mark.parametrize("isolation", ["fork", "xdist"])
def test_a_test_that_passes_only_on_a_rerun_is_flaky(project, isolation):
    project.write(
        "test_reruns.py",
        """
        import pytest
        pytestmark = pytest.mark.flaky(reruns=2)
        tries = []
        def test_second_try():
            tries.append(1)
            assert len(tries) > 1
        def test_never(): assert False
        def test_at_once(): pass
        """,
    )
    report = project.run("test_reruns.py", "--interpreter", sys.executable, "--isolation", isolation, expect=1)
    assert report.outcomes() == {"test_second_try": "flaky", "test_never": "fail", "test_at_once": "pass"}
