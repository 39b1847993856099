import getpass
import hashlib
import json
import logging
import os
from dataclasses import replace

import pytest

from repromatrix.incell.wire import Outcome, Read
from repromatrix.results import store
from repromatrix.results.records import Header, Result, Run
from repromatrix.run.inputs import read_inputs
from repromatrix.run.resume import EarlierResults, ResultKey, Stamps, file_states

KEY = ResultKey("cell", "stack", "repro/a.py", "source")
READS = [
    (Read.OPENED, "repro/a.py"),
    (Read.OPENED, "lib/deep/inner.py"),
    (Read.OPENED, "out/result.txt"),
    (Read.LISTED, "data"),
    (Read.PROBED, "pytest.ini"),
    (Read.PROBED, "../tox.ini"),
    (Read.PROBED, "flag"),
    (Read.IMPORTED, "json os"),
    (Read.IMPORTED, "optional"),
    (Read.IMPORTED, "lib/"),
    (Read.IMPORTED, "later/"),
]


class Project:
    def __init__(self, root):
        self.root = root
        self.results = root / "results"
        for name in ("repro/a.py", "repro/b.py", "lib/deep/inner.py", "data/n.txt", "flag", "README.md"):
            self.write(name, "V = 1")

    def write(self, name, text=""):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def start(self, threads=1, env=None, **settings):
        """Begin a run, and return the stamps of its cell."""
        matrix = {"torch": "2.5.1", **({"env": env} if env else {})}
        (self.root / "matrix.yaml").write_text(json.dumps({**settings, "matrix": matrix}))
        inputs = read_inputs(self.root / "matrix.yaml", {})
        self.header = Header(store.new_run_id(), store.now())
        self.folder = store.RunWriter(self.results, self.header, []).folder
        start_file = self.folder / "run.json"
        first_tick = start_file.stat().st_mtime_ns
        while start_file.stat().st_mtime_ns == first_tick:  # a real run starts long after its files were written
            start_file.touch()
        return Stamps(inputs, inputs.matrix.cells[0], self.results, self.folder, threads)

    def measure(self, reads=READS, outcome=Outcome.PASS, **settings):
        stamp = self.start(**settings).stamp(reads, outcome)
        assert stamp
        self.remember(Result(*KEY, outcome, runs=1, seconds=2.0, stamp=stamp))

    def remember(self, result):
        self.last = Run(self.header, [], [result], folder=self.folder)

    def keeps(self, **settings):
        kept = EarlierResults([self.last]).find(KEY, self.start(**settings))
        if kept:
            self.remember(kept[0])
        return kept is not None

    def stored_text(self):
        return "".join(file.read_text() for file in self.results.rglob("*.json")) + self.last.results[0].stamp


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def test_a_kept_result_can_be_kept_again_without_the_first_run(project):
    project.measure()
    first_lists = list(project.folder.glob("reads/*"))
    assert project.keeps()
    first_lists[0].unlink()
    assert project.keeps()


@pytest.mark.parametrize(
    "name",
    [
        *("lib/deep/inner.py", "out/other.txt", "data/new.txt", "pytest.ini", "../tox.ini"),
        *("repro/json.py", "lib/optional/__init__.py", "later/optional.abi3.so", "lib/deep/inner/__init__.py"),
    ],
)
def test_a_file_that_matters_spoils_the_result(project, name, caplog):
    project.measure()
    project.write(name, "V = 2")
    with caplog.at_level(logging.DEBUG, "repromatrix"):
        assert not project.keeps()
    assert "repro/a.py is not kept: a file that it read" in caplog.text


@pytest.mark.parametrize(
    "name", ["repro/b.py", "repro/new.py", "README.md", "data/n.txt", "data/__pycache__/x.pyc", "repro/json.md", "../x"]
)
def test_an_unrelated_file_does_not(project, name):
    project.measure()
    project.write(name, "V = 2")
    assert project.keeps()


def test_writing_the_same_content_again_keeps_the_result(project):
    project.measure()
    project.write("lib/deep/inner.py", "V = 1")
    assert project.keeps()


def test_a_probed_files_size_counts_unless_it_only_marks_a_package(project):
    project.write("lib/__init__.py")
    project.measure([(Read.PROBED, "lib/__init__.py"), (Read.PROBED, "flag")])
    project.write("lib/__init__.py", "longer")
    assert project.keeps()
    project.write("flag", "longer")
    assert not project.keeps()


def test_a_large_file_is_known_by_its_size_and_time(project, monkeypatch):
    monkeypatch.setattr(file_states, "LARGEST_DIGESTED_BYTES", 1)
    project.measure()
    assert project.keeps()
    os.utime(project.root / "lib/deep/inner.py", (1, 1))
    assert not project.keeps()


def test_a_linked_file_is_known_by_its_content(project):
    project.write("../target", "1")
    (project.root / "link").symlink_to("../target")
    project.measure([(Read.OPENED, "link")])
    project.write("../target", "2")
    assert not project.keeps()


def test_a_walk_through_the_results_folder_keeps_the_result(project):
    project.measure([(Read.LISTED, "."), (Read.LISTED, "results"), (Read.LISTED, "results/runs")])
    assert project.keeps()


@pytest.mark.parametrize(
    "settings",
    [
        {"pytest-args": ["-W", "error"]},
        {"isolation": "fresh"},
        {"memory": "1G"},
        {"network": True},
        {"mounts": ["data:/data"]},
        {"threads": 2},
        {"env": {"A": "1"}},
        {"passenv": ["PATH"]},
        {"timeout": 1},
    ],
    ids=str,
)
def test_another_setting_spoils_the_result(project, settings):
    project.measure()
    assert not project.keeps(**settings)


@pytest.mark.parametrize(
    ("outcome", "is_kept"), [(Outcome.FAIL, True), (Outcome.TIMEOUT, False), (Outcome.FLAKY, False)]
)
def test_a_longer_timeout_spoils_only_what_may_have_timed_out(project, outcome, is_kept):
    project.measure(outcome=outcome, timeout=3)
    assert project.keeps(timeout=3)
    assert project.keeps(timeout=60) is is_kept


@pytest.mark.parametrize("settings", [{"passenv": ["TOKEN"]}, {"env": {"A": "x${TOKEN}"}}], ids=str)
def test_a_variables_value_counts_but_is_not_stored(project, monkeypatch, settings):
    monkeypatch.setenv("TOKEN", "hunter2")
    project.write("data/hunter2.txt")
    project.measure([(Read.OPENED, "data/hunter2.txt")], **settings)
    assert "hunter2" not in project.stored_text()
    assert project.keeps(**settings)
    monkeypatch.setenv("TOKEN", "hunter3")
    assert not project.keeps(**settings)


def test_a_file_named_for_an_encoded_secret_gives_no_stamp(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter 2")
    assert project.start(passenv=["TOKEN"]).stamp([(Read.PROBED, "hunter%202")], Outcome.PASS) is None


def test_neither_an_outside_folder_nor_the_user_is_stored(project, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "alice")
    project.write("../private/place/c.py")
    reads = [(Read.OPENED, "../private/place/c.py"), (Read.PROBED, "../private/tox.ini"), (Read.PROBED, "alice/x")]
    settings = {"repros": ["../private/place"]}
    project.measure(reads, **settings)
    assert not [word for word in ("private", "place", "alice") if word in project.stored_text()]
    assert project.keeps(**settings)
    project.write("../private/tox.ini")
    assert not project.keeps(**settings)


@pytest.mark.parametrize("name", ["lib/deep/inner.py", "data/new.txt", "pytest.ini", "repro/json.py"])
def test_a_file_written_during_the_run_gives_no_stamp(project, name):
    stamps = project.start()
    assert stamps.stamp(READS, Outcome.PASS)
    project.write(name, "V = 2")
    assert stamps.stamp(READS, Outcome.PASS) is None


@pytest.mark.parametrize("name", ["lib/deep/inner.py", "data/n.txt", "flag"])
def test_a_file_deleted_during_the_run_gives_no_stamp(project, name):
    stamps = project.start()
    (project.root / name).unlink()
    assert stamps.stamp(READS, Outcome.PASS) is None


@pytest.mark.parametrize("name", ["run.log", "../scratch/x", "repro/.a.py.swp"])
def test_an_unrelated_file_written_during_the_run_does_no_harm(project, name):
    stamps = project.start()
    project.write(name)
    assert stamps.stamp(READS, Outcome.PASS)


def test_a_read_from_a_mount_gives_no_stamp(project):
    stamps = project.start(mounts=["data:/data"])
    assert stamps.stamp(READS, Outcome.PASS)
    assert stamps.stamp([(Read.OPENED, os.path.relpath("/data/n.txt", project.root))], Outcome.PASS) is None


@pytest.mark.parametrize(
    "reads", [[], [("opened", "/a")], [("opened", "a\0")], [("opened", "../other/a")], [("eaten", "a")]], ids=ascii
)
def test_reads_that_make_no_sense_give_no_stamp(project, reads):
    assert project.start().stamp(reads, Outcome.PASS) is None


def test_a_pipe_is_not_read(project):
    os.mkfifo(project.root / "pipe")
    assert project.start().stamp([(Read.OPENED, "pipe")], Outcome.PASS) is None


def test_results_that_read_the_same_share_one_list(project):
    stamps = project.start()
    as_text = [(str(read), text) for read, text in reversed(READS)]
    assert stamps.stamp(as_text, Outcome.PASS) == stamps.stamp(READS, Outcome.FAIL)
    assert len(list(project.folder.glob("reads/*"))) == 1


@pytest.mark.parametrize("stamp", [None, "", "../x", 3, "-".join(["0" * 16] * 4)])
def test_a_result_without_a_valid_stamp_runs_again(project, stamp):
    project.measure()
    project.remember(replace(project.last.results[0], stamp=stamp))
    assert not project.keeps()


@pytest.mark.parametrize(
    "document",
    ["{", "3", "[3]", "[[]]", '[["opened", "", 3]]', '[["opened", "x", "a"]]', '[["opened", "", "../other/a"]]'],
)
def test_a_damaged_list_runs_its_results_again(project, document):
    project.measure()
    result = project.last.results[0]
    list_id = hashlib.sha256(document.encode()).hexdigest()[:16]
    (project.folder / f"reads/{list_id}.json").write_text(document)
    project.remember(replace(result, stamp=list_id + result.stamp[16:]))
    assert not project.keeps()
