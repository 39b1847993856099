"""What holds of a working folder on every route, as a program: `scenarios.py SOURCE_FOLDER ROUTE`.

A namespace cannot be left again, so each scenario runs in a fork. An unprivileged user may have only the system's
Python, so this needs only the standard library.
"""

import errno
import json
import mmap
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

OLD_TIME = 1_000_000_000
LARGE = 5 * 1024**3
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def write(path, text="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def state_of(folder):
    state = {}
    for path in [folder, *folder.rglob("*")]:
        status = path.lstat()
        state[str(path.relative_to(folder))] = (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return state


def names_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


class Place:
    """A project with a scratch folder beside it. The paths have what mount options take for separators."""

    def __init__(self, top, route):
        self.route = route
        self.root = top / "a,b:c d" / "project"
        self.scratch = top / "scratch,:"
        self.scratch.mkdir()
        self.pool = None
        for path in ("notes.txt", "data/a.cfg", "data/deep/b.cfg", "results/runs/1", "results/kept", ".venv/lib/x.py"):
            write(self.root / path)
        write(self.root / ".venv/pyvenv.cfg")
        if route != "copy":
            with (self.root / "large.bin").open("wb") as file:
                file.truncate(LARGE)

    def take(self):
        from repromatrix.incell.workdir import overlay
        from repromatrix.incell.workdir.pool import WorkingFolders

        if self.pool is None:
            if self.route == "partial":
                overlay.enter_namespace = lambda *_: None
            self.before = state_of(self.root)
            self.pool = WorkingFolders(str(self.scratch), str(self.root), [str(self.root / "results/runs")])
        folder = self.pool.take()
        copy = Path(folder.mirror + str(self.root))
        assert os.path.ismount(copy) == (self.route == "overlay")
        return folder, copy

    def take_again(self, folder):
        self.pool.give_back(folder)
        return self.take()

    def finish(self):
        self.pool.close()
        assert state_of(self.root) == self.before
        assert not list(self.scratch.iterdir())


@scenario
def the_copy_is_walked_as_the_project_is(place):
    folder, copy = place.take()
    assert copy.resolve() == copy
    assert {"data/a.cfg", "data/deep/b.cfg", "results/kept"} <= names_in(copy)
    assert not (copy / "results/runs").exists()
    assert (copy / ".venv/lib/x.py").read_text() == "text"
    assert not list(Path(folder.tmp).iterdir())
    assert not list(Path(folder.home).iterdir())
    assert place.pool.unprotected == (["large.bin"] if place.route == "partial" else [])


@scenario
def modes_and_times_are_kept(place):
    paths = {"notes.txt": 0o751, "data/deep": 0o555, "results": 0o750, "": 0o711}
    for path, mode in paths.items():
        (place.root / path).chmod(mode)
        os.utime(place.root / path, (OLD_TIME, OLD_TIME))
    _, copy = place.take()
    for path, mode in paths.items():
        status = (copy / path).stat()
        assert (stat.S_IMODE(status.st_mode), status.st_mtime) == (mode, OLD_TIME)


@scenario
def links_lead_into_the_copy_or_stay(place):
    outside = place.root.parent / "outside"
    write(outside)
    (place.root / "relative").symlink_to("data/a.cfg")
    (place.root / "data/absolute").symlink_to(place.root / "notes.txt")
    (place.root / "elsewhere").symlink_to(outside)
    (place.root / "dangling").symlink_to("nothing")
    (place.root / "loop").symlink_to("loop")
    folder, copy = place.take()
    assert (copy / "relative").readlink() == Path("data/a.cfg")
    assert (copy / "elsewhere").readlink() == outside
    (copy / "relative").read_text()
    (copy / "elsewhere").read_text()
    assert folder.take_opened() == {"relative", "data/a.cfg", "elsewhere"}
    write(copy / "data/absolute", "changed")
    assert (copy / "notes.txt").read_text() == "changed"


@scenario
def what_lies_around_the_project_is_reached(place):
    write(place.root.parent / "datasets/x", "near")
    write(place.root.parents[1] / "far", "far")
    (place.root.parent / "current").symlink_to("project")
    _, copy = place.take()
    assert (copy / "../datasets/x").read_text() == "near"
    assert ((copy / "notes.txt").resolve().parents[2] / "far").read_text() == "far"
    write(copy / "../current/notes.txt", "changed")


@scenario
def pipes_sockets_and_unreadable_entries_do_no_harm(place):
    os.mkfifo(place.root / "pipe")
    os.chdir(place.root)
    socket.socket(socket.AF_UNIX).bind("socket")
    write(place.root / "secret")
    (place.root / "secret").chmod(0)
    (place.root / "closed").mkdir(0)
    write(place.root / os.fsdecode(b"\xff\n"))
    folder, copy = place.take()
    assert (copy / "pipe").is_fifo()
    assert (copy / "socket").is_socket()
    assert set(place.pool.unprotected) <= {"large.bin"}
    assert folder.take_opened() == set()


def overwrite(copy):
    write(copy / "notes.txt", "gone")


def write_through_a_map(copy):
    with (copy / "data/deep/b.cfg").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:] = b"gone"


def replace_a_file(copy):
    write(copy / "draft", "gone")
    (copy / "draft").replace(copy / "notes.txt")


def make_a_folder_anew(copy):
    shutil.rmtree(copy / "data/deep")
    (copy / "data/deep").mkdir()


def put_a_link_in_place_of_a_folder(copy):
    """The new file's name is then that of a file in the real project."""
    write(copy / "data/notes.txt")
    shutil.rmtree(copy / "data")
    (copy / "data").symlink_to("/" + str(copy).partition("/work/")[2])


def write_through_a_hard_link(copy):
    os.link(copy / "notes.txt", copy / "twin")
    write(copy / "twin", "gone")


CHANGES = [
    overwrite,
    write_through_a_map,
    replace_a_file,
    make_a_folder_anew,
    put_a_link_in_place_of_a_folder,
    write_through_a_hard_link,
    lambda copy: os.truncate(copy / "data/a.cfg", 0),
    lambda copy: (copy / "data/a.cfg").unlink(),
    lambda copy: (copy / "data/a.cfg").chmod(0o400),
    lambda copy: (copy / "data/deep").chmod(0o500),
    lambda copy: copy.chmod(0o500),
    lambda copy: (copy / "notes.txt").rename(copy / "data/moved"),
    lambda copy: shutil.move(copy / "data", copy / "moved"),
    lambda copy: shutil.rmtree(copy / "data"),
    lambda copy: copy.parent.rename(copy.parent.with_name("moved")),
]


def contents_of(copy):
    contents = {}
    for path in [copy, *copy.rglob("*")]:
        is_small_file = path.is_file() and path.name != "large.bin"
        contents[path.relative_to(copy)] = (path.lstat().st_mode, is_small_file and path.read_text())
    return contents


@scenario
def a_change_fails_the_restore_and_never_reaches_the_next_job(place):
    folder, copy = place.take()
    original = contents_of(copy)
    for number, change in enumerate(CHANGES):
        folder.mark()
        change(copy)
        assert not folder.restore(), number
        folder, copy = place.take_again(folder)
        assert contents_of(copy) == original, number
        assert folder.take_opened() >= {"notes.txt", "data/deep/b.cfg"}


@scenario
def a_change_before_the_mark_stays_for_the_tests_and_never_reaches_the_next_job(place):
    folder, copy = place.take()
    original = contents_of(copy)
    for number, change in enumerate(CHANGES[:-1]):
        change(copy)
        folder.mark()
        write(Path(folder.tmp, "new"))
        assert folder.restore(), number
        folder, copy = place.take_again(folder)
        assert contents_of(copy) == original, number


@scenario
def a_write_through_a_hard_link_that_is_gone_never_reaches_the_next_job(place):
    folder, copy = place.take()
    write_through_a_hard_link(copy)
    (copy / "twin").unlink()
    _, copy = place.take_again(folder)
    assert (copy / "notes.txt").read_text() == "text"


def add_files(place, folder, copy, name):
    for parent in (copy, copy / "data/deep", copy.parent, Path(folder.tmp), Path(folder.home)):
        write(parent / name / "closed/file")
        (parent / name / "link").symlink_to(place.root)
        (parent / name / "closed").chmod(0)
        (parent / name).chmod(0o500)
        (parent / f"{name}-link").symlink_to(place.root / "data")


@scenario
def additions_are_removed_and_the_folder_is_used_again(place):
    folder, copy = place.take()
    original = contents_of(copy)
    for _ in range(3):
        write(copy / "data/collected/file")
        write(Path(folder.tmp, "collected"))
        folder.mark()
        marked = contents_of(copy)
        for name in ("first", "second", "first"):
            add_files(place, folder, copy, name)
            write(copy / "data/collected" / name)
            assert folder.restore()
            assert contents_of(copy) == marked
            assert names_in(Path(folder.tmp)) == {"collected"}
        add_files(place, folder, copy, "last")
        assert place.take_again(folder) == (folder, copy)
        assert folder.take_opened() == set()
        assert contents_of(copy) == original
        assert names_in(Path(folder.tmp)) == names_in(Path(folder.home)) == set()
        assert not (copy.parent / "last").exists()


@scenario
def a_change_is_seen_in_a_folder_that_an_earlier_job_added_to(place):
    folder, copy = place.take()
    folder.mark()
    write(copy / "data/deep/new")
    assert folder.restore()
    folder, copy = place.take_again(folder)
    folder.mark()
    write(copy / "data/deep/b.cfg", "gone")
    assert not folder.restore()


@scenario
def a_change_to_what_collecting_made_fails_the_restore(place):
    folder, _ = place.take()
    write(Path(folder.home, "cache/model"))
    folder.mark()
    write(Path(folder.home, "cache/model"), "gone")
    assert not folder.restore()


@scenario
def a_write_through_a_map_that_collecting_made_fails_the_restore(place):
    folder, copy = place.take()
    with (copy / "notes.txt").open("r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)
    folder.mark()
    folder.take_opened()
    assert folder.restore()
    assert folder.take_opened() == set()
    memory[:] = b"gone"
    assert not folder.restore()


@scenario
def files_opened_by_any_process_are_reported_once(place):
    folder, copy = place.take()
    neighbour, _ = place.take()
    assert folder.take_opened() == set()
    subprocess.run(["cat", "data/deep/b.cfg"], cwd=copy, check=True, capture_output=True)
    names_in(copy)
    folder.mark()
    assert folder.take_opened() == {"data/deep/b.cfg"}
    folder.mark()
    assert folder.restore()
    assert folder.take_opened() == set()
    assert neighbour.take_opened() == set()
    if place.route != "copy":
        (copy / "large.bin").open("rb").close()
        assert folder.take_opened() == {"large.bin"}


@scenario
def a_folder_can_be_renamed_except_in_a_user_namespace(place):
    namespace = Path("/proc/self/ns/user").readlink()
    _, copy = place.take()
    try:
        (copy / "data").rename(copy / "moved")
    except OSError as error:
        assert error.errno == errno.EXDEV
        assert Path("/proc/self/ns/user").readlink() != namespace
    else:
        assert (copy / "moved/deep/b.cfg").exists()


@scenario
def an_overlay_sees_changes_in_folders_that_were_never_walked(place):
    folder, copy = place.take()
    if place.route != "overlay":
        return
    folder.mark()
    write(copy / ".venv/lib/new")
    assert folder.restore()
    assert not (copy / ".venv/lib/new").exists()
    write(copy / ".venv/lib/x.py", "gone")
    assert not folder.restore()


@scenario
def what_a_killed_cell_leaves_is_removed_without_touching_the_project(place):
    from repromatrix.incell import scratch
    from repromatrix.util.files import remove_tree

    before = state_of(place.root.parent)
    for remove in (scratch.remove_tree, remove_tree):
        pid = os.fork()
        if not pid:
            _, copy = place.take()
            overwrite(copy)
            os.kill(os.getpid(), signal.SIGKILL)
        _, status = os.waitpid(pid, 0)
        assert os.WTERMSIG(status) == signal.SIGKILL
        assert list(place.scratch.iterdir())
        remove(place.scratch)
        assert not place.scratch.exists()
        assert state_of(place.root.parent) == before
        place.scratch.mkdir()


@scenario
def removing_the_scratch_folder_without_closing_leaves_the_project_alone(place):
    from repromatrix.incell import scratch

    place.take()
    scratch.remove_tree(str(place.scratch))
    assert state_of(place.root) == place.before
    place.pool = None


def run_in_a_fork(function, route):
    """Return the scenario's traceback, which is empty if it passed."""
    with tempfile.TemporaryDirectory() as top, tempfile.TemporaryFile("w+", errors="replace") as report:
        pid = os.fork()
        if not pid:
            try:
                place = Place(Path(top).resolve(), route)
                function(place)
                if place.pool:
                    place.finish()
            except BaseException:
                traceback.print_exc(file=report)
            report.flush()
            os._exit(0)
        _, status = os.waitpid(pid, 0)
        report.seek(0)
        return f"status {status}" if status else report.read()


if __name__ == "__main__":
    source_folder, chosen_route = sys.argv[1:]
    sys.path.insert(0, source_folder)
    import repromatrix.incell.workdir.pool  # noqa: F401 (once, for all the forks)

    print(json.dumps({name: run_in_a_fork(function, chosen_route) for name, function in SCENARIOS.items()}))
