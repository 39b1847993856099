"""Building a Dockerfile with the best builder that this host and its engine have."""

from __future__ import annotations

import logging
import threading

from repromatrix.backends.docker.daemon import Daemon, is_podman, uses_containerd_store, version_of
from repromatrix.backends.docker.images import api_builder, buildx
from repromatrix.backends.docker.images.build_log import BuildLog
from repromatrix.backends.docker.images.request import BuildRequest
from repromatrix.backends.heartbeat import heartbeat
from repromatrix.backends.protocol import Say
from repromatrix.errors import CellError
from repromatrix.util.text import plain, shorten

log = logging.getLogger(__name__)

_MAX_ERROR_LENGTH = 300
_DOCKER_KNOWS_HEREDOCS_FROM = (23,)
_NEEDS_BUILDX = "If it uses BuildKit's syntax, install Docker's buildx plugin"
_NEEDS_HEREDOCS = "Heredocs need Docker 23 or newer, or the image of a first line `# syntax=docker/dockerfile:1`"


def build(daemon: Daemon, request: BuildRequest, say: Say, cancelled: threading.Event) -> None:
    name = request.path.name
    say(f"building {name}")
    build_log = BuildLog(say, cancelled)
    has_buildx = not is_podman(daemon.info) and buildx.is_installed(cancelled)
    # With containerd's store, the API's BuildKit asks the registry even for an image that it has, and on some releases
    # it cannot read the files that it is sent.
    has_buildkit = has_buildx or not uses_containerd_store(daemon.info)
    log.debug("building %s; buildx: %s, BuildKit's syntax: %s", request.tag, has_buildx, has_buildkit)

    with heartbeat(say, f"building {name}", build_log.latest):
        if has_buildx:
            error = buildx.build(request, build_log)
        else:
            error = api_builder.build(daemon.client.api, request, build_log, buildkit=has_buildkit)
    if error is None:
        return

    reason = f"could not build {name}: {shorten(plain(error.strip()), _MAX_ERROR_LENGTH)}"
    if build_log.last_output:
        reason += f", after: {build_log.last_output}"
    if not has_buildkit:
        reason += f". {_NEEDS_BUILDX}"
    elif _lacks_heredocs(daemon, request):
        reason += f". {_NEEDS_HEREDOCS}"
    raise CellError(reason, f"{build_log.text}\n{error}")


def _lacks_heredocs(daemon: Daemon, request: BuildRequest) -> bool:
    if not request.dockerfile.has_heredocs or request.has_frontend or is_podman(daemon.info):
        return False
    return version_of(daemon.info) < _DOCKER_KNOWS_HEREDOCS_FROM
