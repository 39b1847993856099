"""What the host and a cell say to each other. Both sides import these types.

Each message is one line of JSON. An enum arrives as plain text, so compare it with `==`, or convert it first.
"""

from __future__ import annotations

from enum import Enum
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
    SHELL = "shell"


class JobKind(TextEnum):
    PROBE = "probe"  # observe the stack
    SCRIPT = "script"
    COLLECT = "collect"  # list a file's tests
    TEST = "test"  # run one test
    XDIST = "xdist"  # run many tests, each reported as it ends


class Read(TextEnum):
    """A way in which a repro depends on the project's files."""

    OPENED = "opened"  # on a file's content
    LISTED = "listed"  # on the names in a folder
    PROBED = "probed"  # on whether a path exists, and as what
    IMPORTED = "imported"  # on there being no other module of this top-level name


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
    spare_pytest: list[str]  # folders to add to sys.path when the cell has no pytest of its own
    has_project: bool  # the user's project is installed, and may be a pytest plugin
    has_tests: bool
    keep_tmpdir: bool  # the user chose TMPDIR, so a job gets none of its own


class Setup(TypedDict):
    """The first message to a supervisor, sent as {"setup": Setup}."""

    site_folders: list[str]  # topmost first
    own_python: bool  # hide the interpreter's own packages, and show only `site_folders`
    environ: dict[str, str]
    unset: list[str]
    fork: bool  # start zygotes
    jobs: JobDefaults


class ShellSetup(Setup):
    """The file that `entry.py shell FILE` reads."""

    program: list[str]  # empty for an interactive shell


class _RequestBase(TypedDict):
    kind: JobKind
    fork: bool  # it may run in a fork of a zygote


class Request(_RequestBase, total=False):
    """One job. Every message after the setup is one of these."""

    id: int  # set as it is sent, and repeated in each report
    paths: list[str]
    tests: list[str]  # repro ids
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


class CollectedTest(TypedDict):
    id: str
    needs: list[str]


class Collection(TypedDict):
    tests: list[CollectedTest]
    deselected: int
    runs: bool  # the only test was run too, and the report's finding is that test's


class Observation(TypedDict):
    stack: ObservedStack
    prefixes: list[str]  # where the cell's Python lives, so that the host can mask those paths


class _ReportBase(TypedDict):
    job: int
    stopped: StopReason | None
    used_gpu: bool
    seconds: float
    log: str


class Report(_ReportBase, total=False):
    """How a job ended or, under xdist, one of its tests."""

    ended: bool  # the job's last report
    test: str  # under xdist: the test that this report is about
    forked: bool
    refreshed: str | None  # why a fork was given up for a new interpreter
    began: bool  # the job's Python started
    code: int  # the exit status; a negative one is a signal
    finding: Finding
    observation: Observation
    collection: Collection
    selected: int  # how many of the requested tests pytest found
    pytest_status: int  # what pytest.main returned


class Survey(TypedDict):
    """What `entry.py survey` prints about an environment that someone else built."""

    python: str
    packages: dict[str, str]
    importable: list[str]  # those of torch, pytest and xdist that it has
