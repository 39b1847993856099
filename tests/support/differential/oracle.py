"""Asks plain python and plain pytest about a project. Each command gets a new copy of it."""

import enum
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from support.differential.features import CALLING, SHARES_STATE
from support.user_project import UserProject

PLUGIN_FOLDER = Path(__file__).parent / "plugin"
GO_ON = ["--continue-on-collection-errors", "--maxfail=0"]
CANNOT_CALL = re.compile(r"fixture '\w+' not found|async def functions are not natively supported")  # pytest's words
UNITTEST_FAILURE = re.compile(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (test\w+) \(__main__\.(\w+)", re.MULTILINE)


class Colour(enum.Enum):
    """What a test got. Its value is pytest's word for it, and of several reports the one listed first counts."""

    RED = "failed"
    XFAIL = "xfailed"
    SKIP = "skipped"
    FLAKY = "rerun"
    GREEN = "passed"


@dataclass
class Observed:
    """What one command did."""

    status: int
    output: str
    offered: set[str] = field(default_factory=set)  # the files that pytest's configuration does not ignore
    taken: set[str] = field(default_factory=set)  # those in which it looked for test functions
    uncollected: dict[str, Colour] = field(default_factory=dict)  # those that raised as it imported them
    tests: dict[str, Colour] = field(default_factory=dict)
    uncallable: set[str] = field(default_factory=set)
    fatal: set[str] = field(default_factory=set)  # tests that ended the process


@dataclass
class Script:
    python: Observed  # `python FILE`, with the tests that it handed to a runner
    pytest: Observed  # what pytest makes of its tests
    called: set[str]
    has_main: bool


@dataclass
class Truth:
    suite: Observed
    scripts: dict[str, Script]
    declined: set[str]  # test files from which pytest runs none of the tests
    alone: dict[str, Colour]  # what the tests that share state get in a session of their own


def file_of(test):
    return test.partition("::")[0]


def ask(project):
    suite = _pytest(project, project.target)
    alone = _each_alone(project, project.target, suite)
    scripts = {}
    declined = set()
    for file, has_main in project.has_main.items():
        gives_something = file in suite.uncollected or file in map(file_of, suite.tests)
        if file not in suite.offered or (gives_something and not has_main):
            continue
        if file in suite.taken and not has_main and "test_" in project.files[file]:
            declined.add(file)
            continue
        tests = suite
        if file not in suite.taken or file in suite.uncollected:
            tests = _pytest(project, file)
            alone.update(_each_alone(project, file, tests))
        scripts[file] = _script(project, file, tests)
    return Truth(suite, scripts, declined, alone)


def _script(project, file, tests):
    python = _observe(project, [file])
    for method, test_class in UNITTEST_FAILURE.findall(python.output):
        python.tests[f"{file}::{test_class}::{method}"] = Colour.RED
    called = re.findall(rf"^{CALLING}(\w+)$", python.output, re.MULTILINE)
    return Script(python, tests, {f"{file}::{name}" for name in called}, project.has_main[file])


def _each_alone(project, target, together):
    sharing = [test for test in together.tests if SHARES_STATE in test]
    return {test: _pytest(project, target, only=test).tests[test] for test in sharing}


def _pytest(project, target, only=""):
    """Run pytest to its end: past a file that it cannot import, and again without any test that kills it."""
    command = [str(Path(sys.executable).with_name("pytest")), *GO_ON, target]
    fatal = set()
    while (observed := _observe(project, command, fatal, only)).fatal:
        fatal |= observed.fatal
    observed.fatal = fatal
    observed.tests.update(dict.fromkeys(fatal, Colour.RED))
    return observed


def _observe(project, arguments, left_out=(), only=""):
    """Run python with the arguments, of which the last is a file or a folder of the project."""
    path = [str(PLUGIN_FOLDER)]
    if arguments[-1] in project.has_main:  # a script may import what is beside it, even where pytest imports it
        path.append(str(Path(arguments[-1]).parent))
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        log.touch()
        copy = UserProject(
            Path(folder, "project"),
            PYTHONPATH=os.pathsep.join(path),
            PYTEST_PLUGINS="observer",
            OBSERVER_LOG=str(log),
            OBSERVER_LEFT_OUT=json.dumps(list(left_out)),
            OBSERVER_ONLY=only,
        )
        project.write(copy.folder)
        done = subprocess.run(
            [sys.executable, *arguments], cwd=copy.folder, env=copy.environ, input="", capture_output=True, text=True
        )
        events = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    return _read(events, Observed(done.returncode, done.stdout + done.stderr))


def _read(events, observed):
    colours = defaultdict(set)
    for event in events:
        name = event["name"]
        match event["event"]:
            case "offered":
                observed.offered.add(name)
            case "taken":
                observed.taken.add(name)
            case "uncollected":
                observed.uncollected[name] = Colour(event["outcome"])
            case "started":
                observed.fatal.add(name)
                observed.tests[name] = Colour.RED
            case "reported":
                colours[name].add(Colour(event["outcome"]))
                if CANNOT_CALL.search(event["text"]):
                    observed.uncallable.add(name)
            case "finished":
                observed.fatal.remove(name)
                observed.tests[name] = next(colour for colour in Colour if colour in colours[name])
    return observed
