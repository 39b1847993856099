"""What holds on Linux holds without its tools."""

import json
import sys

import pytest
from support.user_project import eventually

ON_WINDOWS = sys.platform == "win32"
NULL_READ = "import faulthandler; faulthandler._read_null()"
CHILD_WITH_AN_ACCENT = """
import subprocess, sys
assert subprocess.check_output([sys.executable, "-c", "print(chr(0xe9))"], text=True) == "é\\n"
"""
SUITE = f"""
import os, time

def test_before(): print("said before")
def test_crashes(): {NULL_READ}
def test_exits(): os._exit(0)
def test_hangs(): time.sleep(600)
def test_fails(): assert 1 == 2
def test_after(): pass
"""


def starts_a_child(witness, options=""):
    return f"import subprocess, sys; child = subprocess.Popen([sys.executable, '-c', {witness.code!r}], {options})\n"


def test_each_ending_has_its_outcome_and_its_name(project):
    project.write(
        "repro/passes.py", "import os; print('héllo ✓', os.getcwd(), repr(__file__), os.path.expanduser('~'))"
    )
    project.write("repro/raises.py", "raise ValueError('nö')")
    project.write("repro/pipes.py", CHILD_WITH_AN_ACCENT)
    project.write("repro/exits.py", "raise SystemExit(3)")
    project.write("repro/null.py", NULL_READ)
    project.write("repro/aborts.py", "import os; os.abort()")
    project.write("repro/deeper/test_two.py", "def test_one(): pass\ndef test_two(): assert 0")

    report = project.run(expect=1)

    messages = report.by_name("message")
    assert {name: (outcome, messages[name]) for name, outcome in report.outcomes().items()} == {
        "passes.py": ("pass", ""),
        "pipes.py": ("pass", ""),
        "raises.py": ("fail", "ValueError: nö"),
        "exits.py": ("fail", "exit status 3"),
        "null.py": ("crash", "access violation (0xC0000005)" if ON_WINDOWS else "SIGSEGV"),
        "aborts.py": ("crash", "abort (SIGABRT)" if ON_WINDOWS else "SIGABRT"),
        "test_one": ("pass", ""),
        "test_two": ("fail", "AssertionError: assert 0"),
    }
    assert report.by_name("repro")["test_one"] == "repro/deeper/test_two.py::test_one"
    assert set(report.by_name("isolation").values()) == {"fresh"}
    assert report.progress.count("so `fresh` is used") == 1
    assert report.log("passes.py").startswith("héllo ✓ . 'repro")
    assert not any(private in project.stored_text() for private in ("my pr", "my t", project.folder.parent.name))
    assert not list(project.scratch.iterdir())
    assert project.call("report", PYTHONIOENCODING="cp437", expect=0).stdout.count("CRASH") >= 2


def test_a_timeout_shows_the_stack_of_code_that_holds_the_gil_and_ends_the_whole_tree(project, witness):
    hang = "import re\ndef stuck():\n    re.match('(a+)+b', 'a' * 99)\nstuck()"
    project.write("repro/hangs.py", starts_a_child(witness) + hang)
    with project.start("run", "--timeout=4", "--format=json") as run, witness.sees_it_end():
        (result,) = json.loads(run.communicate()[0])["results"]
    assert result["outcome"] == "timeout"
    assert 'hangs.py", line 4 in stuck' in project.stored_text()


def test_a_child_that_has_left_the_group_ends_with_its_repro(project_with_ps, witness):
    detached = "creationflags=subprocess.DETACHED_PROCESS" if ON_WINDOWS else "start_new_session=True"
    project_with_ps.write("repro/leaves.py", starts_a_child(witness, detached) + "import time; time.sleep(3)")
    with project_with_ps.start("run") as run, witness.sees_it_end():
        run.communicate()
    assert run.returncode == 0


def test_too_much_memory_is_a_crash(project_with_ps):
    project_with_ps.write("repro/grows.py", "import time; held = b'x' * 400_000_000; time.sleep(60)")
    report = project_with_ps.run(REPROMATRIX_MEMORY="200M", expect=1)
    assert report.by_name("message") == {"grows.py": "killed for memory: it held more than 200M"}


@pytest.mark.parametrize("isolation", ["session", "xdist"])
def test_a_suite_goes_on_after_a_crash_and_a_hang(project, isolation):
    project.write("tests/test_all.py", SUITE)
    arguments = ["--pytest-args=-k 'not hangs'"] if isolation == "xdist" else []
    report = project.run("--tests=tests", "--timeout=3", f"--isolation={isolation}", *arguments, expect=1)
    outcomes = report.outcomes()
    assert outcomes.pop("test_hangs") == ("not-run" if arguments else "timeout")
    assert outcomes == {
        "test_before": "pass",
        "test_crashes": "crash",
        "test_exits": "crash",
        "test_fails": "fail",
        "test_after": "pass",
    }
    assert report.log("test_before").strip() == "said before"
    assert ("so `session` is used" in report.progress) == (isolation == "xdist")


def test_no_repro_changes_the_project_or_anothers_copy(project):
    project.write("data.txt", "clean")
    for name in "abc":
        project.write(
            f"repro/{name}.py", "assert open('data.txt').read() == 'clean'\nopen('data.txt', 'w').write('dirty')"
        )
    assert set(project.run("--jobs=1", expect=0).outcomes().values()) == {"pass"}
    assert (project.folder / "data.txt").read_text() == "clean"


def test_a_repro_finds_what_lies_beside_the_project_or_is_not_judged(project):
    (project.folder.parent / "beside.txt").touch()
    (project.folder.parent / "pytest.ini").write_text("[pytest]\npython_functions = check_*")
    project.write("repro/opens.py", "open('../beside.txt')")
    project.write("repro/asks.py", "import os; print(os.path.exists('../beside.txt'))")
    project.write("repro/folds.py", "import os; open(os.path.normcase(os.path.abspath('../beside.txt')))")
    (project.folder.parent / "nearby.py").touch()
    project.write(
        "repro/imports.py", "import sys\nsys.path.insert(0, '..')\ntry: import nearby\nexcept ImportError: pass"
    )
    project.write("repro/absent.py", "open('../nowhere.txt')")
    project.write("repro/test_configured.py", "def check_it(): pass")
    outcomes = project.run(expect=1).outcomes()
    assert (outcomes.pop("absent.py"), outcomes.pop("check_it")) == ("fail", "pass")
    assert outcomes == dict.fromkeys(
        ["opens.py", "asks.py", "folds.py", "imports.py"], "error" if ON_WINDOWS else "pass"
    )


def test_nothing_is_left_after_a_kill_and_resume_goes_on(project, witness, tmp_path):
    counter = tmp_path / "runs.txt"
    project.write("repro/a.py", f"open({str(counter)!r}, 'a').write('x')")
    project.write("repro/b.py", f"import os\nif not os.path.exists({str(tmp_path / 'go')!r}):\n    {witness.code}")
    project.write("data.bin", "1")
    with project.start("run", "--jobs=1") as run, witness.sees_it_end():
        run.kill()
    assert eventually(lambda: not list(project.scratch.iterdir()), 30)
    assert project.report().outcomes() == {"a.py": "pass", "b.py": "not-run"}

    (tmp_path / "go").touch()
    for _ in range(2):
        assert set(project.run("--jobs=1", "--resume", expect=0).outcomes().values()) == {"pass"}
        assert counter.read_text() == "x"
    project.write("data.bin", "2")  # native code might have read it
    project.run("--jobs=1", "--resume", expect=0)
    assert counter.read_text() == "xx"


def test_a_killed_supervisor_gives_no_pass_and_clean_takes_what_it_left(project, witness):
    supervisor = "json.load(open(sys.orig_argv[-1]))['supervisor']"
    kills_it = f"import json, os, time; time.sleep(2); os.kill({supervisor}, 9); time.sleep(600)"
    project.write("repro/a.py", starts_a_child(witness) + kills_it)
    with project.start("run") as run, witness.sees_it_end():
        run.communicate()
    assert project.report().outcomes() == {"a.py": "not-run"}
    assert "1 abandoned scratch folder" in project.call("clean", expect=0).stdout
    assert not list(project.scratch.iterdir())
