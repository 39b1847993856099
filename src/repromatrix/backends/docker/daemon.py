"""The service that runs containers: Docker's, or Podman's Docker socket. Messages call it the engine, as Docker does.

The SDK is imported only where it is used, because a host that runs no containers need not have it.
"""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from repromatrix.errors import BackendFailed, Cancelled, CellUnavailable, UserError
from repromatrix.util import versions

if TYPE_CHECKING:
    from docker import DockerClient

log = logging.getLogger(__name__)

DaemonInfo = Mapping[str, Any]  # what `docker info` prints

_MAX_CONNECTIONS = 64  # each running cell keeps one open


@dataclass(frozen=True)
class _Contact:
    client: DockerClient
    info: DaemonInfo


class Daemon:
    """It is contacted once, on first use. `client` and `info` raise CellUnavailable if that failed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._contact: _Contact | CellUnavailable | None = None

    @property
    def client(self) -> DockerClient:
        return self._connect_once().client

    @property
    def info(self) -> DaemonInfo:
        return self._connect_once().info

    def require(self) -> None:
        """Raise CellUnavailable unless it answers. Call this before anything that imports the SDK."""
        self._connect_once()

    def answers(self) -> bool:
        try:
            self.require()
        except CellUnavailable:
            return False
        return True

    def _connect_once(self) -> _Contact:
        with self._lock:
            if self._contact is None:
                try:
                    self._contact = _connect()
                except CellUnavailable as error:
                    log.debug("Docker cannot be used: %s (%s)", error, error.__cause__)
                    self._contact = error
            if isinstance(self._contact, CellUnavailable):
                raise self._contact
            return self._contact


def version_of(info: DaemonInfo) -> tuple[int, ...]:
    return versions.parts(info.get("ServerVersion") or "")


def is_podman(info: DaemonInfo) -> bool:
    return "BuildahVersion" in info


def is_rootless(info: DaemonInfo) -> bool:
    security_options = info.get("SecurityOptions") or ()
    return any("name=rootless" in option for option in security_options)


def uses_containerd_store(info: DaemonInfo) -> bool:
    """Whether containerd keeps its images, as it does in a new installation of Docker 29."""
    return ["driver-type", "io.containerd.snapshotter.v1"] in (info.get("DriverStatus") or ())


def _connect() -> _Contact:
    try:
        import docker
    except ImportError as error:
        raise CellUnavailable("the Docker SDK is not installed") from error
    try:
        client = docker.from_env(version="auto", max_pool_size=_MAX_CONNECTIONS)
        info = client.info()
        log.debug("connected to a Docker engine of version %s", info.get("ServerVersion"))
    except Exception as error:  # see `docker_errors`
        raise CellUnavailable(_why_no_contact(error)) from error
    return _Contact(client, info)


def _why_no_contact(error: Exception) -> str:
    from requests import RequestException

    if "Permission denied" in str(error):
        return "this user may not use the Docker engine"
    if isinstance(error.__cause__ or error, RequestException):
        return "no Docker engine answers"
    return f"Docker's settings (DOCKER_HOST, its context or its config.json) cannot be used: {error}"


@contextlib.contextmanager
def docker_errors(action: str) -> Iterator[None]:
    """Turn the SDK's errors into a BackendFailed that says "Docker could not ACTION".

    They have no common class: the SDK lets through those of its HTTP library, its JSON parser and credential helpers.
    """
    try:
        yield
    except (UserError, Cancelled):
        raise
    except Exception as error:
        cause = getattr(error, "explanation", None) or error
        raise BackendFailed(f"Docker could not {action}: {cause}") from error
