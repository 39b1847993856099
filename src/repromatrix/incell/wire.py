"""What the host and a cell say to each other. Both sides import these types.

Each message is one line of JSON. An enum arrives as plain text, so compare it with `==`, or convert it first.
"""

from __future__ import annotations

import os
import signal
from enum import Enum
from fnmatch import fnmatch
from typing import TypedDict

from .observed import ObservedStack


class TextEnum(str, Enum):
    """An enum that prints and serialises as its value, like Python 3.11's StrEnum."""

    def __str__(self) -> str:
        return str.__str__(self)

    def __format__(self, spec: str) -> str:
        return str.__format__(self, spec)


class Outcome(TextEnum):
    """How one repro ended on one stack."""

    PASS = "pass"
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    FLAKY = "flaky"
    SKIP = "skip"
    ERROR = "error"  # it could not be judged
    NOT_RUN = "not-run"


class Role(TextEnum):
    """What a process started with `entry.py ROLE` does."""

    SUPERVISE = "supervise"
    ZYGOTE = "zygote"
    FRESH = "fresh"
    SURVEY = "survey"
    RANK = "rank"  # one of torchrun's processes
    SHELL = "shell"


class JobKind(TextEnum):
    PROBE = "probe"  # observe the stack
    FIND = "find"  # ask pytest which files it takes, without importing them
    SCRIPT = "script"  # run `python FILE`
    COLLECT = "collect"  # list a file's tests
    TEST = "test"  # run one test
    FORK_TESTS = "fork-tests"  # collect a file once, and run each of the tests in a fork
    XDIST = "xdist"  # run many tests on long-lived workers
    SESSION = "session"  # run a whole suite as plain pytest does, to see how the session itself ends
    SUITE = "suite"  # collect and run many files in one process, with a report on each file and each test


class By(TextEnum):
    """What `compare` compares."""

    OUTPUT = "output"
    VALUES = "values"
    TIME = "time"
    MEMORY = "memory"


MEASURED_BY = (By.TIME, By.MEMORY)  # these measure the repro's work


class Read(TextEnum):
    """A way in which a repro depends on the project's files."""

    OPENED = "opened"  # on a file's content
    LISTED = "listed"  # on the names in a folder
    PROBED = "probed"  # on whether a path exists, and as what
    UNSEEN = "unseen"  # on whatever a program that it started may have looked at
    IMPORTED = "imported"  # on there being no other module of this top-level name


WINDOWS_ABORT = 0x40000015  # STATUS_FATAL_APP_EXIT
_CRASHES_ON_WINDOWS = {
    0x80000003: "breakpoint",
    0xC0000005: "access violation",
    0xC0000006: "in-page error",
    0xC000001D: "illegal instruction",
    0xC0000094: "integer division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "DLL not found",
    0xC0000139: "entry point not found",
    0xC000013A: "ended from outside",
    0xC0000142: "DLL failed to start",
    0xC0000374: "heap corruption",
    0xC0000409: "abort, or a stack buffer overrun",
    0xE06D7363: "unhandled C++ exception",
}


def name_of_crash(code: int) -> str:
    """Name a negative exit status."""
    number = -code
    if number == WINDOWS_ABORT:
        return "abort (SIGABRT)"
    if number > WINDOWS_ABORT:
        return f"{_CRASHES_ON_WINDOWS.get(number, 'fatal status')} (0x{number:08X})"
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


class StopReason(TextEnum):
    """Why the supervisor ended a job."""

    TIMEOUT = "timeout"
    MEMORY = "memory"
    PARENT = "parent"  # the job killed its keeper


# From the host to the cell.


class JobDefaults(TypedDict):
    """What holds for every job of a cell."""

    root: str  # the project's folder
    gpus: int
    vendor: str | None  # "cuda" or "rocm"; None accepts either
    timeout: float  # seconds
    memory: int  # bytes
    pytest_args: list[str]
    stops_at_failure: bool  # a job of many tests ends after the first that fails
    artifacts: list[str]  # globs of the files to send back, if a job writes them
    spare_pytest: list[str]  # folders to add to sys.path when the cell has no pytest of its own
    checked_packages: list[str]  # a repro must import the very copy of these that was observed
    other_folders: list[str]  # outside the project: the repros' own folders, and the mounts
    chosen_variables: list[str]  # the user set these, so they do not name a job's own temporary or home folder
    compared_by: By | None  # under `compare`


class Setup(TypedDict):
    """The first message to a supervisor, sent as {"setup": Setup}."""

    site_folders: list[str]  # topmost first
    own_python: bool  # hide the interpreter's own packages, and show only `site_folders`
    environ: dict[str, str]
    unset: list[str]
    fork: bool  # start a zygote
    left_out: list[str]  # folders of ours in the project, which its throwaway copies do not get
    jobs: JobDefaults


class ShellSetup(Setup):
    """The file that `entry.py shell FILE` reads."""

    program: list[str]  # empty for an interactive shell


class Naming(TypedDict):
    """pytest's `python_files`, `python_functions` and `python_classes`."""

    files: list[str]
    functions: list[str]
    classes: list[str]


DEFAULT_NAMING: Naming = {"files": ["test_*.py", "*_test.py"], "functions": ["test"], "classes": ["Test"]}
PYTEST_CONFIGURATIONS = (
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


def fits_python_files(path: str, patterns: list[str]) -> bool:
    """Match as `python_files` does: a pattern with a slash is for the end of the path, and any other for the name."""
    name = os.path.basename(path)
    return any(fnmatch(path, f"*/{pattern}") if "/" in pattern else fnmatch(name, pattern) for pattern in patterns)


class _RequestBase(TypedDict):
    kind: JobKind
    fork: bool  # it may run in a fork of a zygote


class Request(_RequestBase, total=False):
    """One job. Every message after the setup is one of these."""

    id: int  # set as it is sent, and repeated in each report
    arguments: list[str]  # the files or folders that pytest is started with, which decide its configuration
    paths: list[str]  # the script, or the only files that pytest is to collect
    tests: list[str]  # the ids of the tests to run; for SESSION, those to leave out; for SUITE, none means all
    broken: list[str]  # SUITE, XDIST: the ids of folders, files and classes that are not to be collected
    lists_only: bool  # SUITE: end after collecting
    pytest_args: list[str]  # replaces the default
    naming: Naming  # SCRIPT
    source: str  # what the only path is to hold, in the throwaway copy of the project
    ranks: int  # SCRIPT: start it under torchrun, with this many processes
    is_script: bool  # the file, or one of the files, is a script, whose uncalled tests pytest is to collect
    wants_pytest: bool  # SCRIPT: it may import pytest, which the cell may lack
    copies: dict[str, str]  # where the probe found the modules of the checked packages
    timeout: float  # replaces the default
    memory: int  # replaces the default
    start_seconds: float  # how long a new interpreter takes to import torch, which is not the repro's time
    run_only_test: bool  # COLLECT: if the file has exactly one test, run it in the same process
    workers: int  # XDIST
    site_folders: list[str]  # this repro's own dependencies
    refreshed: str  # why it needs a new interpreter


# From the cell to the host.


class _FindingBase(TypedDict):
    outcome: Outcome
    message: str


class Finding(_FindingBase, total=False):
    """What a repro's own process concluded."""

    xfail: bool  # pytest expected this failure
    lacks_gpu: bool  # a skip that was a failure for the test runner
    also: list[str]  # the messages of further failures, in its teardown or its subtests
    raised_in: list[str]  # in a script: its tests that were running when the exception was raised
    is_gate: bool  # of a session: a plugin or a hook changed its exit status


class FoundFile(TypedDict):
    path: str
    by_name: bool  # `python_files` matches it
    otherwise: bool  # pytest takes it for another reason: doctests, or a plugin's own kind of file


class Listing(TypedDict):
    """What pytest sees under its arguments."""

    files: list[FoundFile]  # all that its configuration does not ignore
    failed: list[str]  # folders that it could not enter, such as one whose conftest.py raises
    naming: Naming
    configuration: str | None  # its ini file


class OwnTests(TypedDict):
    """The tests that a script held as it ended, named without their file."""

    called: list[str]  # by the script itself
    uncalled: list[str]  # or called only by a test runner
    has_unentered: bool  # a function named as a test never ran; it may stand below the line where the script exited
    with_arguments: list[str]  # those of either that cannot be called without any


class CollectedTest(TypedDict):
    id: str
    needs: list[str]
    is_callable: bool  # pytest has a fixture for each of its arguments, and a plugin if it is async


class Collection(TypedDict):
    tests: list[CollectedTest]
    deselected: int
    declined: list[str]  # if it has no tests: what is named as one, though pytest did not take it or a hook dropped it
    has_gate: bool  # a plugin or a conftest has a say in how the session ends
    runs: bool  # COLLECT: its only test ran too, and has the report's finding. SUITE: the tests follow


class Observation(TypedDict):
    stack: ObservedStack
    prefixes: list[str]  # where the cell's Python lives, so that the host can mask those paths
    copies: dict[str, str]  # where the modules of the checked packages are


class Ruling(TypedDict):
    """Whether a suite goes on after a failure, under -x. Only the host can tell if that failure is new."""

    job: int
    may_go_on: bool


MOST_ARTIFACT_BYTES = 32 * 2**20  # in one report


class Artifact(TypedDict):
    path: str  # in the project
    content: str | None  # in base64; None if it is too large, or unreadable


MOST_VALUE_BYTES = 16 * 2**20  # from one test


class Value(TypedDict, total=False):
    """What a test gave to `record_property`. It has either `why_not` or all the rest."""

    dtype: str  # as torch or numpy names it
    stored_as: str  # the dtype of `data`, which numpy has
    shape: list[int]
    data: str  # in base64
    why_not: str


class Work(TypedDict):
    """What a repro's own work took."""

    seconds: float
    host_bytes: int  # at its peak
    gpu_bytes: int  # likewise, in torch's allocator
    has_children: bool  # their memory is not counted, and their imports are


class _ReportBase(TypedDict):
    job: int
    stopped: StopReason | None
    used_gpu: bool
    seconds: float
    log: str


class Report(_ReportBase, total=False):
    """How a job ended, or one of the tests in a job that runs several. A SUITE also sends its collection at once."""

    ended: bool  # the job's last report
    wants_ruling: bool  # the job waits for a `Ruling`
    test: str  # the test that this report is about
    abandoned: bool  # the test has no result, because it needs a new interpreter
    forked: bool
    refreshed: str | None  # why a fork was given up for a new interpreter
    began: bool  # the job's Python started
    code: int  # the exit status; a negative one is a signal, or the status of a crash on Windows
    finding: Finding
    evidence: Finding  # what the process showed as it ended, which overrules a pass
    session: Finding  # how pytest's session failed, apart from its tests
    threads: int
    ports: list[int]  # fixed ones that it listened on, or tried to
    ports_linger: bool  # the kernel still holds one of those for a connection that was closed
    reads: list[tuple[Read, str]]  # what it depends on in the project; absent if that is not known
    unprotected: list[str]  # PROBE: files that are too large to copy, so that a repro could change the project's own
    why_unforkable: str  # FORK_TESTS: why a fork would not equal a new process
    artifacts: list[Artifact]
    values: dict[str, Value]  # by name
    work: Work
    observation: Observation
    listing: Listing
    own_tests: OwnTests
    collection: Collection
    selected: int  # how many of the requested tests pytest found; in a SCRIPT, that it handed some to a runner
    pytest_status: int  # what pytest.main returned


class Ready(TypedDict):
    """The supervisor's first message: it has its setup, and takes jobs."""

    ready: bool
    can_fork: bool


class Survey(TypedDict):
    """What `entry.py survey` prints about an environment that someone else built."""

    python: str
    packages: dict[str, str]
    importable: list[str]  # those of torch, pytest and xdist that it has
