"""Each test starts a Python, because an audit hook cannot be taken away."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support.paths import REPOSITORY

PYTHON = os.environ.get("SAMPLE_PYTHON", sys.executable)
PROGRAM = """
import glob, importlib.util, json, os, pathlib, sys
incell, root, mirror, other, journal, code = sys.argv[1:]
spec = importlib.util.spec_from_file_location("incell", incell)
sys.modules["incell"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["incell"])
from incell.evidence.reads import record_reads

def report(read, text):
    with open(journal, "a") as file:
        file.write(json.dumps([read, text]) + "\\n")

os.chdir(mirror + root)
sys.path[0] = mirror + root + "/repro"
record_reads(root, mirror, [other], report, ["hidden"])
exec(code)
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "above/project"
        self.mirror = folder / "mirror"
        self.write("repro/a.py", "data/n.txt", "../../outside/b.py")

    def write(self, *names, text=""):
        for name in names:
            path = Path(os.path.normpath(self.root / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def reads(self, code, python=PYTHON):
        shutil.copytree(self.root, f"{self.mirror}{self.root}", symlinks=True)
        journal = self.root / "journal"  # in the project, so that reporting is itself a read
        incell = REPOSITORY / "src/repromatrix/incell/__init__.py"
        arguments = [incell, self.root, self.mirror, self.folder / "outside", journal, textwrap.dedent(code)]
        subprocess.run([python, "-B", "-W", "error", "-c", PROGRAM, *arguments], check=True)
        lines = journal.read_text().splitlines()
        assert len(lines) == len(set(lines))
        return {tuple(json.loads(line)) for line in lines}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def of_kind(kind, reads):
    return {text for read, text in reads if read == kind}


def test_opened_files_are_reported_by_whichever_name(project):
    project.write("real.txt", "linked.txt", "bytes.txt", "up.txt")
    (project.folder / "link").symlink_to(project.root)
    reads = project.reads("""
        open("data/n.txt").close()
        pathlib.Path("data/n.txt").read_text()
        open(root + "/real.txt").close()
        open(other + "/../link/linked.txt").close()
        os.close(os.open(b"bytes.txt", os.O_RDONLY))
        open("data/../up.txt").close()
        open(other + "/b.py").close()
        open(os.__file__).close()
        try:
            open("absent")
        except OSError:
            os._exit(0)
    """)
    expected = {"data/n.txt", "real.txt", "linked.txt", "bytes.txt", "up.txt", "../../outside/b.py", "absent"}
    assert of_kind("opened", reads) == expected


def test_bytecode_stands_for_its_source(project):
    compileall.compile_dir(project.root, quiet=True)
    assert of_kind("opened", project.reads("import a")) == {"repro/a.py"}


@pytest.mark.parametrize(
    "code",
    [
        "os.listdir('data')",
        "os.chdir('data'); os.listdir()",
        "glob.glob('data/*')",
        "list(os.walk('data'))",
        "list(os.fwalk('data'))",
        "list(pathlib.Path('data').rglob('*'))",
    ],
)
def test_a_repros_listing_is_reported(project, code):
    assert of_kind("listed", project.reads(code)) == {"data"}


def test_searches_for_modules_and_metadata_are_no_listings(project):
    reads = project.reads("import a, importlib.metadata; importlib.metadata.entry_points()")
    assert not of_kind("listed", reads)


def test_probes_are_reported(project):
    reads = project.reads("""
        os.path.exists("a")
        os.path.islink("b")
        os.access(path="c", mode=os.R_OK)
        pathlib.Path("d").is_file()
        pathlib.Path("e").is_symlink()
        glob.glob("f")
        os.stat("n.txt", dir_fd=os.open("data", os.O_RDONLY))
        os.path.exists("../pytest.ini")
        os.path.realpath(root)
    """)
    assert of_kind("probed", reads) == {*"abcdef", "data/n.txt", "../pytest.ini"}


def test_the_wrapped_functions_behave_as_before(project):
    project.reads("""
        import copy, inspect, pickle, shutil
        assert {os.stat, os.access} <= os.supports_dir_fd & os.supports_follow_symlinks
        assert os.stat in os.supports_fd
        assert pickle.loads(pickle.dumps(os.stat)) is copy.deepcopy(os.stat) is os.stat
        assert repr(os.lstat) == "<built-in function lstat>"
        assert "dir_fd" in inspect.signature(os.stat).parameters
        class Holder:
            stat = os.stat
        assert Holder().stat(".") == os.stat(os.open(".", os.O_RDONLY))
        for bad, error in ((None, TypeError), ("a\\0", ValueError), ("absent", FileNotFoundError)):
            try:
                os.stat(bad)
            except error as raised:
                assert raised.__context__ is None
        shutil.copytree("data", "copy")
        shutil.rmtree("copy")
    """)


def test_names_that_were_imported_or_tried_are_reported_with_the_folders_searched(project):
    project.write("repro/package/__init__.py")
    reads = project.reads("""
        import colorsys
        importlib.util.find_spec("optional")
        importlib.util.find_spec("package.part")
        sys.path.append("lib")
        importlib.util.find_spec("optional")
    """)
    words = set(" ".join(of_kind("imported", reads)).split())
    assert {"colorsys", "optional", "part", "json", "hidden", "repro/", "repro/package/", "lib/"} <= words


def test_threads_and_forks_report_too(project):
    reads = project.reads("""
        import threading
        if os.fork() == 0:
            os.path.exists("in-fork")
            os._exit(0)
        os.wait()
        threading.Thread(target=os.path.exists, args=["in-thread"]).start()
    """)
    assert of_kind("probed", reads) == {"in-fork", "in-thread"}


def test_an_environment_in_the_project_is_not_its_files(project):
    project.write(".venv/pyvenv.cfg", ".venv/lib/installed.py")
    reads = project.reads("sys.path.append('.venv/lib'); import installed")
    assert not [text for _, text in reads if ".venv" in text]


def test_pytest_depends_on_its_configuration_but_not_on_other_repros(project):
    project.write("repro/test_this.py", text="def test_it(): pass")
    project.write("repro/test_other.py", "conftest.py", "README.md")
    code = "import pytest; assert pytest.main(['-p', 'no:cacheprovider', 'repro/test_this.py']) == 0"
    reads = project.reads(code, python=sys.executable)
    assert {"repro/test_this.py"} <= of_kind("opened", reads)
    assert {"pytest.ini", "../pytest.ini", "repro/conftest.py", "repro/__init__.py"} <= of_kind("probed", reads)
    assert not of_kind("listed", reads)
    assert not [text for _, text in reads if text.startswith(("repro/test_other.py", "repro/a.py", "README.md"))]
