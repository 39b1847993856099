"""The limits of a copy, and what happens without the kernel's help. Nothing here enters a namespace."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.paths import REPOSITORY

from repromatrix.incell.system.processes.linux import libc
from repromatrix.incell.workdir import ancestors, copying, overlay, pool
from repromatrix.incell.workdir.survey import Project, Survey


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(overlay, "enter_namespace", lambda *_: None)
    (tmp_path / "scratch").mkdir()
    pools = []

    def start_pool(root, scratch=tmp_path / "scratch"):
        folders = pool.WorkingFolders(str(scratch), str(root), [])
        pools.append(folders)
        folder = folders.take()
        return folders, folder, Path(folder.mirror + str(root))

    yield start_pool
    for folders in pools:
        folders.close()


def write(root, sizes):
    for path, size in sizes.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(b"x" * size)


def limit_entries(monkeypatch, most):
    monkeypatch.setattr(pool, "MOST_ENTRIES_OF_A_SMALL_PROJECT", 1)
    monkeypatch.setattr(pool, "MOST_ENTRIES", most)


def test_the_smallest_files_are_copied_and_git_comes_last(root, start, monkeypatch):
    monkeypatch.setattr(copying, "MOST_BYTES", 30)
    write(root, {"a": 10, "b": 20, "c": 21, ".git/HEAD": 1, "venv/pyvenv.cfg": 1, "conda/conda-meta/x": 1})
    folders, _, copy = start(root)
    assert folders.unprotected == [".git/HEAD", "c"]
    assert {path.name for path in copy.iterdir() if path.is_symlink()} == {"c", "venv", "conda"}


def test_a_project_that_is_itself_an_environment_is_copied(root, start):
    write(root, {"pyvenv.cfg": 1, "a": 1})
    _, _, copy = start(root)
    assert (copy / "a").is_file()
    assert not (copy / "a").is_symlink()


def test_folders_beyond_the_limit_are_linked_and_what_was_opened_is_unknown(root, start, monkeypatch):
    limit_entries(monkeypatch, 10)
    write(root, {f"data/{number}": 1 for number in range(11)} | {"src/a.py": 1})
    folders, folder, copy = start(root)
    assert folders.unprotected == ["data"]
    assert len(list((copy / "data").iterdir())) == 11
    assert not (copy / "src").is_symlink()
    assert folder.take_opened() is None


def test_a_data_set_of_many_folders_does_not_crowd_out_deeper_source(root, start, monkeypatch):
    limit_entries(monkeypatch, 20)
    write(root, {f"data/{number}/x": 1 for number in range(10)} | {"src/package/inner/a.py": 1})
    write(root, {f"data/{number}/y": 1 for number in range(10)})
    folders, _, _ = start(root)
    assert {Path(path).parts[0] for path in folders.unprotected} == {"data"}


def test_the_projects_own_folder_is_whole_however_much_it_holds(root, start, monkeypatch):
    limit_entries(monkeypatch, 2)
    write(root, {str(number): 1 for number in range(5)})
    _, _, copy = start(root)
    assert len(list(copy.iterdir())) == 5


def test_a_file_that_does_not_fit_on_a_simulated_full_disk_is_linked(root, start, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "full")

    write(root, {"a": 1})
    monkeypatch.setattr(copying, "copy_file", fail)
    folders, _, copy = start(root)
    assert folders.unprotected == ["a"]
    assert (copy / "a").read_text() == "x"


def test_a_file_of_many_chunks_is_copied_whole(root, start):
    contents = os.urandom(300_000)
    (root / "a").write_bytes(contents)
    _, _, copy = start(root)
    assert (copy / "a").read_bytes() == contents


def test_a_changed_file_is_repaired_in_place(root, start):
    write(root, {"a": 1})
    folders, folder, copy = start(root)
    (copy / "a").write_text("gone")
    folders.give_back(folder)
    assert folders.take() is folder
    assert folder.take_opened() == set()
    assert (copy / "a").read_text() == "x"


def test_a_scratch_folder_in_the_project_is_left_out(root, start):
    write(root, {"tmp/cell/x": 1})
    _, _, copy = start(root, scratch=root / "tmp/cell")
    assert not list((copy / "tmp").iterdir())


def test_a_missing_project_is_empty(root, start):
    _, _, copy = start(root / "missing")
    assert not list(copy.iterdir())


def test_above_a_linked_root_lies_what_is_above_the_real_one(tmp_path, start):
    write(tmp_path, {"real/deep/code/a": 1, "real/deep/data": 2})
    (tmp_path / "alias").symlink_to("real/deep/code")
    _, _, copy = start(tmp_path / "alias")
    assert copy.resolve() == copy
    assert (copy / "../data").read_text() == "xx"
    assert (copy / "../code").resolve() == copy


def test_the_root_of_the_file_system_can_be_a_project(tmp_path):
    project = Project("/", [])
    mirror = str(tmp_path / "work")
    assert ancestors.make_ancestors(project, mirror) == mirror
    assert "proc" in Survey(project, 0, whole_root=True).foreign


def test_siblings_are_limited(root, start, monkeypatch):
    monkeypatch.setattr(ancestors, "MOST_SIBLINGS", 3)
    write(root.parent, {str(number): 1 for number in range(10)})
    _, _, copy = start(root)
    assert len(list(copy.parent.iterdir())) <= 4


@pytest.mark.parametrize("call", ["inotify_init1", "inotify_add_watch"])
def test_with_a_simulated_lack_of_inotify_nothing_is_claimed_or_used_again(root, start, monkeypatch, call):
    monkeypatch.setattr(libc, call, lambda *_: -1)
    folders, folder, _ = start(root)
    folders.read()
    folder.mark()
    assert not folder.restore()
    assert folder.take_opened() is None
    folders.give_back(folder)
    assert folders.take() is not folder


def test_after_an_overflow_nothing_is_claimed_or_used_again(root, start):
    queue_length = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    write(root, {"a": 1, "b": 1})
    folders, folder, copy = start(root)
    folder.mark()
    for number in range(queue_length + 1):
        os.close(os.open(f"{copy}/{'ab'[number % 2]}", os.O_RDONLY))  # the same event twice in a row counts once
    assert folder.take_opened() is None
    assert not folder.restore()
    folders.give_back(folder)
    assert folders.take() is not folder


def test_a_restore_after_a_test_that_only_read_looks_at_no_file(root, start, monkeypatch):
    write(root, {"a": 1})
    _, folder, copy = start(root)
    folder.mark()
    (copy / "a").read_text()
    with monkeypatch.context() as patch:
        for name in ("lstat", "stat", "listdir", "scandir", "open"):
            patch.delattr(os, name)
        is_restored = folder.restore()
    assert is_restored


DESCRIBE_A_COPY = """
import os, sys
from repromatrix.incell.workdir.pool import WorkingFolders
root = os.path.abspath("project")
folders = WorkingFolders("scratch", root, [])
copy = folders.take().mirror + root
print(os.path.ismount(copy), os.listdir(copy + "/volume"), folders.unprotected)
folders.close()
"""


@pytest.mark.parametrize(
    ("mounts", "description"),
    [
        ("mount -t tmpfs none project/volume && touch project/volume/x", "False ['x'] ['large']"),
        ("mount --bind -o ro project project && mount -t tmpfs none project/volume", "False [] []"),
    ],
    ids=["a mount below it", "read-only"],
)
def test_a_project_with_mounts_is_copied_in_part(root, mounts, description):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespace")
    (root / "volume").mkdir()
    (root.parent / "scratch").mkdir()
    with (root / "large").open("wb") as file:
        file.truncate(copying.MOST_BYTES + 1)
    command = ["unshare", "-rm", "sh", "-c", f'{mounts} && exec "$0" -c "$1"', sys.executable, DESCRIBE_A_COPY]
    environ = {**os.environ, "PYTHONPATH": str(REPOSITORY / "src")}
    assert subprocess.check_output(command, cwd=root.parent, env=environ, text=True).strip() == description
