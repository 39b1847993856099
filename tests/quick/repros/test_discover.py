import pytest

from repromatrix.errors import InputError
from repromatrix.repros.discover import discover

SCRIPT, TESTS = "print(1)\n", "def test_a(): pass\n"


@pytest.fixture
def find(tmp_path):
    def find(files, *names):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        targets = discover(names or ["."], tmp_path, tmp_path)
        return [repro for target in targets for repro in target.likely_repros()]

    return find


def ids(repros):
    return [repro.id for repro in repros]


def test_a_folder_gives_its_repros_in_order(find):
    others = ["_own.py", ".hidden/a.py", "conftest.py", "setup.py", "env/a.py", "env/pyvenv.cfg", "notes.txt"]
    assert ids(find(dict.fromkeys(["sub/a.py", "c.py", "b.py", *others], SCRIPT))) == ["b.py", "c.py", "sub/a.py"]


def test_a_linked_folder_gives_its_scripts_once(find, tmp_path):
    links = {"top/linked": "shared", "top/twice": "shared", "top/alias": "top/sub", "top/up": ".", "shared/back": "top"}
    for name, destination in links.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(tmp_path / destination)
    files = dict.fromkeys(["top/sub/a.py", "shared/b.py", "outside.py"], SCRIPT)
    assert ids(find(files, "top")) == ["top/sub/a.py", "top/linked/b.py"]


def test_a_link_into_a_hidden_folder_gives_its_scripts(find, tmp_path):
    (tmp_path / "linked").symlink_to(".store")
    assert ids(find({".store/a.py": SCRIPT})) == ["linked/a.py"]


@pytest.mark.parametrize("importer", ["suite/test_a.py", "suite/conftest.py"])
@pytest.mark.parametrize("line", ["import tools", "from . import tools", "from suite.tools import CPU"])
def test_what_a_suite_imports_is_not_a_repro(find, importer, line):
    files = {"suite/test_a.py": TESTS, "suite/tools.py": "CPU = device('cpu')", importer: f"{line}\n{TESTS}"}
    assert ids(find(files)) == ["suite/test_a.py"]


def test_a_repro_is_not_lost_to_an_import_of_the_same_word(find):
    files = dict.fromkeys(["optim.py", "random.py", "shared.py"], SCRIPT)
    files |= {"main.py": "if __name__ == '__main__': print(1)", "other.py": f"import shared\n{SCRIPT}"}
    files |= {"test_a.py": f"import main, random\nfrom torch import optim\n{TESTS}"}
    assert ids(find(files)) == sorted(files)


@pytest.mark.parametrize("launch", ["pytest.main()", "run('python -m pytest .')", "run([python, '-m', 'pytest'])"])
def test_a_suites_launcher_is_a_repro_only_when_named(find, launch):
    files = {"run_tests.py": launch, "test_a.py": TESTS}
    assert ids(find(files)) == ["test_a.py"]
    assert ids(find(files, "run_tests.py")) == ["run_tests.py"]


def test_node_ids_add_up_and_the_whole_file_wins(find):
    (repro,) = find({"test_a.py": TESTS}, "test_a.py::test_a", "test_a.py::Group")
    cases = ["test_a", "test_a[1]", "Group::test_b", "test_ab", "Groups::test_b"]
    assert [case for case in cases if repro.selects(f"test_a.py::{case}")] == cases[:3]
    assert find({}, "test_a.py", "test_a.py::test_a")[0].cases == ()
    assert find({}, "test_a.py::test_a", "test_a.py")[0].cases == ()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bugs.py", r"Did you mean 'bug\.py'"),
        ("data::test_a", "Name its file"),
        ("data", "there is no repro in data"),
        ("data/a.csv", "a repro is a Python file"),
    ],
)
def test_a_wrong_name_gets_its_cause(find, name, cause):
    with pytest.raises(InputError, match=cause):
        find({"bug.py": SCRIPT, "data/a.csv": ""}, name)
