"""What the processes of a cell say to each other. `wire` has what they say to the host.

Import this module only for type checking. A cell writes no bytecode, so each new interpreter would compile it again.
"""

from __future__ import annotations

from typing import Literal, TypedDict, Union, final

from .channel import EventKind
from .wire import Collection, Finding, JobDefaults, JobKind, Observation, Setup


@final
class SetupMessage(TypedDict):
    """The host's first message."""

    setup: Setup


class Job(JobDefaults):
    """A job's file: the host's request with its defaults filled in, and where the job runs."""

    id: int
    kind: JobKind
    paths: list[str]
    tests: list[str]
    run_only_test: bool
    workers: int
    folder: str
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


class GpuUsed(TypedDict):
    kind: Literal[EventKind.GPU_USED]


class ForkAbandoned(TypedDict):
    kind: Literal[EventKind.FORK_ABANDONED]
    reason: str


class Observed(TypedDict):
    kind: Literal[EventKind.OBSERVED]
    observation: Observation


class Collected(TypedDict):
    kind: Literal[EventKind.COLLECTED]
    collection: Collection


class Selected(TypedDict):
    kind: Literal[EventKind.SELECTED]
    count: int


class Concluded(TypedDict):
    kind: Literal[EventKind.CONCLUDED]
    finding: Finding


class PytestReturned(TypedDict):
    kind: Literal[EventKind.PYTEST_RETURNED]
    status: int


class JobExited(TypedDict):
    kind: Literal[EventKind.JOB_EXITED]
    code: int  # a negative one is a signal
    peak_memory: int  # bytes


class CaseStarted(TypedDict):
    kind: Literal[EventKind.CASE_STARTED]
    pid: int  # the worker's
    test: str
    output: str  # the file that the test prints to


class CaseEnded(TypedDict):
    kind: Literal[EventKind.CASE_ENDED]
    pid: int
    finding: Finding | None  # None if the test stopped pytest
    used_gpu: bool


class WorkerDied(TypedDict):
    kind: Literal[EventKind.WORKER_DIED]
    pid: int
    code: int


Event = Union[
    KeeperStarted,
    JobStarted,
    PythonBegan,
    GpuUsed,
    ForkAbandoned,
    Observed,
    Collected,
    Selected,
    Concluded,
    PytestReturned,
    JobExited,
    CaseStarted,
    CaseEnded,
    WorkerDied,
]
