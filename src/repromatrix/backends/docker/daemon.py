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

from repromatrix.errors import CellError, CellUnavailable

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


def _connect() -> _Contact:
    try:
        import docker
    except ImportError as error:
        raise CellUnavailable("the Docker SDK is not installed") from error
    try:
        client = docker.from_env(version="auto", max_pool_size=_MAX_CONNECTIONS)
        info = client.info()
    except (docker.errors.DockerException, OSError) as error:
        if "Permission denied" in str(error):
            raise CellUnavailable("this user may not use the Docker engine") from error
        raise CellUnavailable("no Docker engine answers") from error
    log.debug("connected to a Docker engine of version %s", info.get("ServerVersion"))
    return _Contact(client, info)


@contextlib.contextmanager
def docker_errors(action: str) -> Iterator[None]:
    """Turn the SDK's errors into a CellError that says "Docker could not ACTION"."""
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        cause = getattr(error, "explanation", None) or error
        raise CellError(f"Docker could not {action}: {cause}") from error
