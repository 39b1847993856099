"""`--resume` keeps a result only if all that shaped it is unchanged, and then it does keep it."""

import pytest

COUNTS_ITS_RUNS = "open({starts!r}, 'a').write({name!r} + ' ')"

# A repro: its text, the files that it depends on, and how they then change so that it fails.
EDITS = {
    "deep_import.py": (
        "from middle import f\nassert f() == 1",
        {"repro/middle.py": "def f():\n    import inner\n    return inner.V", "repro/inner.py": "V = 1"},
        {"repro/inner.py": "V = 2"},
    ),
    "package.py": (
        "from util import V\nassert V == 1",
        {"repro/util/__init__.py": "V = 1"},
        {"repro/util/__init__.py": "V = 2"},
    ),
    "reads.py": ("assert open('n.txt').read() == '1'", {"n.txt": "1"}, {"n.txt": "2"}),
    "child_reads.py": (
        "import subprocess\nsubprocess.run(['grep', '1', 'child.txt'], check=True)",
        {"child.txt": "1"},
        {"child.txt": "2"},
    ),
    "measures.py": ("import os\nassert os.path.getsize('sized.txt') == 1", {"sized.txt": "1"}, {"sized.txt": "22"}),
    "test_root_module.py": (
        "from library import V\ndef test_a(): assert V == 1",
        {"conftest.py": "", "library.py": "V = 1"},
        {"library.py": "V = 2"},
    ),
    "test_forks_read.py": (
        "def test_a(): assert open('both.txt').read() == '1'\ndef test_b(): assert open('both.txt').read() == '1'",
        {"both.txt": "1"},
        {"both.txt": "2"},
    ),
}
NEW_FILES = {
    "lists.py": ("import glob\nassert len(glob.glob('cases/*')) == 1", {"cases/a": ""}, {"cases/b": ""}),
    "child_looks_for.py": ("import os\nassert os.system('test -e marks/bad')", {"marks/a": ""}, {"marks/bad": ""}),
    "looks_for.py": ("import os\nassert not os.path.exists('flags/broken')", {"flags/a": ""}, {"flags/broken": ""}),
    "configured/test_warns.py": (
        "import warnings\ndef test_a(): warnings.warn('old')",
        {},
        {"repro/configured/pytest.ini": "[pytest]\nfilterwarnings = error"},
    ),
    "hooked/test_fixture.py": (
        "def test_a(): pass",
        {},
        {"repro/hooked/conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef f(): assert False"},
    ),
}


@pytest.mark.parametrize("repros", [EDITS, NEW_FILES], ids=["edits", "new files"])
def test_only_the_results_that_a_change_reaches_are_measured_again(new_project, results_in, tmp_path, repros):
    starts = tmp_path / "starts"
    project = new_project({"repro/bystander.py": COUNTS_ITS_RUNS.format(starts=str(starts), name="bystander")})
    for name, (text, files, _) in repros.items():
        for file, content in {f"repro/{name}": text, **files}.items():
            project.write(file, content)
    named = [f"repro/{name}" for name in [*repros, "bystander.py"]]
    project.run(*named, expect=0)

    for _, _, changes in repros.values():
        for file, content in changes.items():
            project.write(file, content)
    resumed = project.run(*named, "--resume")

    outcomes = {name: set(results_in(resumed, f"repro/{name}").values()) for name in repros}
    assert outcomes == {name: {"fail"} for name in repros}
    assert starts.read_text().split() == ["bystander"]


@pytest.mark.parametrize("isolation", ["fork", "xdist"])
def test_unchanged_results_are_kept_again_and_again(new_project, tmp_path, isolation):
    starts = tmp_path / "starts"

    def counted(name):
        return COUNTS_ITS_RUNS.format(starts=str(starts), name=name)

    project = new_project(
        {
            "unrelated.txt": "1",
            "n.txt": "1",
            "repro/_helper.py": "V = 1",
            "repro/passes.py": f"import _helper, torch\nopen('n.txt').read()\n{counted('passes')}",
            "repro/fails.py": f"{counted('fails')}\nassert False",
            "repro/test_two.py": f"def test_a(): {counted('a')}\ndef test_b(): {counted('b')}",
        }
    )
    first = project.run("repro", "--isolation", isolation, expect=1)
    project.write("unrelated.txt", "2")
    for _ in range(2):
        assert project.run("repro", "--isolation", isolation, "--resume", expect=1).outcomes() == first.outcomes()
    assert sorted(starts.read_text().split()) == ["a", "b", "fails", "passes"]


def test_the_expanded_value_of_a_variable_shapes_a_result(new_project):
    matrix = "matrix: {torch: 2.5.1, env: {MODE: '${CHOICE}'}}"
    project = new_project({"matrix.yaml": matrix, "mode.py": "import os\nassert os.environ['MODE'] == 'good'"})
    project.run("mode.py", expect=0, CHOICE="good")
    assert project.run("mode.py", "--resume", CHOICE="evil").outcomes() == {"mode.py": "fail"}


def test_pytests_arguments_shape_a_result(new_project):
    project = new_project({"test_warns.py": "import warnings\ndef test_a(): warnings.warn('old')"})
    project.run("test_warns.py", expect=0)
    project.write("matrix.yaml", "{pytest-args: [-W, error], matrix: {torch: 2.5.1}}")
    assert project.run("test_warns.py", "--resume").outcomes() == {"test_a": "fail"}


def test_a_timeout_is_not_kept_under_a_longer_limit(new_project):
    project = new_project({"slow.py": "import time\ntime.sleep(1)"})
    assert project.run("slow.py", "--timeout", "0.2").outcomes() == {"slow.py": "timeout"}
    assert project.run("slow.py", "--resume").outcomes() == {"slow.py": "pass"}
