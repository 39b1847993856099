"""Everything in a matrix file that is not an axis."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path

from repromatrix.backends import AUTO
from repromatrix.incell.observed import LINUX
from repromatrix.incell.wire import TextEnum


class Isolation(TextEnum):
    """How repros are kept apart."""

    FORK = "fork"  # each in a fork of a process that has imported torch
    FRESH = "fresh"  # each in a new interpreter
    SESSION = "session"  # tests share one process, as under plain pytest
    XDIST = "xdist"  # tests share pytest-xdist's workers


class Pull(TextEnum):
    """When an image is downloaded."""

    MISSING = "missing"
    NEVER = "never"


@dataclass(frozen=True)
class Mount:
    """A folder of the host that a container can see."""

    host: Path
    inside: str
    writable: bool = False


@dataclass(frozen=True)
class Runner:
    """A kind of machine that cells can be sent to: GitHub runners by `labels`, or Slurm nodes by `partition`."""

    name: str
    labels: tuple[str, ...] = ()
    partition: str | None = None
    constraint: str | None = None
    driver: str | None = None
    gpu: str | None = None
    gpus: int = 0
    os: str = LINUX


@dataclass(frozen=True)
class Settings:
    title: str | None = None  # None: the name and version of the installed project
    repros: tuple[str, ...] = ("repro",)  # none by default, if there are `tests`
    tests: tuple[str, ...] = ()
    install: tuple[str, ...] = ()
    wheels_only: bool = False  # no code of `install` or `packages` runs on the host
    backend: str = AUTO
    isolation: Isolation | None = None  # None: repros and suites each have their own default
    passenv: tuple[str, ...] = ()
    mounts: tuple[Mount, ...] = ()
    network: bool = False
    timeout: float = 120  # seconds
    memory: int | None = None  # bytes
    pytest_args: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()  # globs
    torch_index: str | None = "https://download.pytorch.org/whl"  # None: the default package index alone
    pull: Pull = Pull.MISSING
    cache: Path | None = None  # None: the user's cache folder
    cache_limit: int = 40 * 2**30  # bytes
    history: int = 30  # how many runs are kept
    runners: tuple[Runner, ...] = ()
    simulated: bool = False

    @property
    def repro_isolation(self) -> Isolation:
        return self.isolation or Isolation.FORK

    @property
    def suite_isolation(self) -> Isolation:
        return self.isolation or Isolation.SESSION


SETTING_NAMES = tuple(setting.name.replace("_", "-") for setting in fields(Settings))
