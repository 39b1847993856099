"""What the processes of a cell say to each other. `wire` has what they say to the host.

Import this module only for type checking. A cell writes no bytecode, so each new interpreter would compile it again.
"""

from __future__ import annotations

from typing import Literal, TypedDict, Union, final

from .channel import EventKind
from .wire import (
    Collection,
    Finding,
    JobDefaults,
    JobKind,
    Listing,
    Naming,
    Observation,
    OwnTests,
    Read,
    Setup,
    Value,
    Work,
)


@final
class SetupMessage(TypedDict):
    """The host's first message."""

    setup: Setup


class Job(JobDefaults):
    """A job's file: the host's request with its defaults filled in, and where the job runs."""

    id: int
    kind: JobKind
    arguments: list[str]  # in the project's copy, as are the paths
    paths: list[str]
    tests: list[str]
    broken: list[str]
    lists_only: bool
    naming: Naming
    ranks: int
    is_script: bool
    wants_pytest: bool
    copies: dict[str, str]
    run_only_test: bool
    workers: int
    folder: str  # for its pipes
    mirror: str  # the throwaway copy of the project is at this prefix plus its real path
    gaps: list[str]  # with no symlinks: what the copy lacks, by its path there
    environ: dict[str, str]  # added to the cell's variables
    supervisor: int  # its process id


# Between the supervisor and a zygote.


class ZygotePipes(TypedDict):
    """A zygote's ends of its two pipes, as file descriptors."""

    requests: int
    replies: int


class ZygoteSetup(TypedDict):
    """The argument of `entry.py zygote`."""

    jobs: JobDefaults
    pipes: ZygotePipes


class ZygoteRequest(TypedDict):
    job_file: str


class ZygoteReply(TypedDict):
    """Sent once, when torch is imported."""

    pid: int
    import_seconds: float


# From a job, or its keeper, to the supervisor. `EventKind` says what each means.


class KeeperStarted(TypedDict):
    kind: Literal[EventKind.KEEPER_STARTED]
    pid: int


class JobStarted(TypedDict):
    kind: Literal[EventKind.JOB_STARTED]
    pid: int


class PythonBegan(TypedDict):
    kind: Literal[EventKind.PYTHON_BEGAN]
    pid: int  # on Windows, the job's first process is only a launcher of this one


class RankStarted(TypedDict):
    kind: Literal[EventKind.RANK_STARTED]
    pid: int


class FileRead(TypedDict):
    kind: Literal[EventKind.READ]
    how: Read
    path: str


class PortBound(TypedDict):
    kind: Literal[EventKind.PORT_BOUND]
    pid: int
    port: int


class ForkAbandoned(TypedDict):
    kind: Literal[EventKind.FORK_ABANDONED]
    reason: str


class Observed(TypedDict):
    kind: Literal[EventKind.OBSERVED]
    observation: Observation


class Listed(TypedDict):
    kind: Literal[EventKind.LISTED]
    listing: Listing


class Collected(TypedDict):
    kind: Literal[EventKind.COLLECTED]
    collection: Collection


class Selected(TypedDict):
    kind: Literal[EventKind.SELECTED]
    count: int


class Concluded(TypedDict):
    kind: Literal[EventKind.CONCLUDED]
    pid: int
    finding: Finding


class OwnTestsSeen(TypedDict):
    kind: Literal[EventKind.OWN_TESTS_SEEN]
    own_tests: OwnTests


class Recorded(TypedDict):
    kind: Literal[EventKind.RECORDED]
    pid: int
    name: str
    value: Value


class Worked(TypedDict):
    kind: Literal[EventKind.WORKED]
    work: Work


class Ending(TypedDict):
    kind: Literal[EventKind.ENDING]
    pid: int
    used_gpu: bool
    threads: int | None  # torch's, if it was imported
    evidence: Finding | None


class SessionFailed(TypedDict):
    kind: Literal[EventKind.SESSION_FAILED]
    finding: Finding


class PytestReturned(TypedDict):
    kind: Literal[EventKind.PYTEST_RETURNED]
    status: int


class JobExited(TypedDict):
    kind: Literal[EventKind.JOB_EXITED]
    code: int  # a negative one is a signal
    peak_memory: int  # bytes


class Unforkable(TypedDict):
    kind: Literal[EventKind.UNFORKABLE]
    reason: str


class Forking(TypedDict):
    kind: Literal[EventKind.FORKING]


class CaseStarted(TypedDict):
    kind: Literal[EventKind.CASE_STARTED]
    pid: int
    test: str
    output: str | None  # a file that it alone prints to; None for the job's pipe
    forked_by: int | None  # if its process is its own: the one that keeps it


class CaseEnded(TypedDict):
    kind: Literal[EventKind.CASE_ENDED]
    pid: int
    log: str  # its runner's account of it, which that has not printed yet


class CaseExited(TypedDict):
    kind: Literal[EventKind.CASE_EXITED]
    pid: int
    code: int
    peak_memory: int  # 0 if the process also ran other tests


Event = Union[
    KeeperStarted,
    JobStarted,
    PythonBegan,
    RankStarted,
    FileRead,
    PortBound,
    ForkAbandoned,
    Observed,
    Listed,
    Collected,
    Selected,
    Concluded,
    OwnTestsSeen,
    Recorded,
    Worked,
    Ending,
    SessionFailed,
    PytestReturned,
    JobExited,
    Unforkable,
    Forking,
    CaseStarted,
    CaseEnded,
    CaseExited,
]
