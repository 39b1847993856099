"""Building a Dockerfile with the engine's own BuildKit, which needs no `docker` command and no buildx plugin.

The SDK's `build` will not do: it uses the legacy builder (https://github.com/docker/docker-py/issues/2230), and first
asks every credential helper for every login.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from repromatrix.backends.docker.images.build_log import BuildLog
from repromatrix.backends.docker.images.context import context_archive
from repromatrix.backends.heartbeat import heartbeat
from repromatrix.backends.protocol import Say
from repromatrix.errors import Cancelled, CellError
from repromatrix.util.text import plain, shorten

if TYPE_CHECKING:
    from docker import APIClient

_BUILDKIT = "2"  # the API's number for it. Podman has one builder, which knows the same syntax
_MAX_REASON_LENGTH = 300


@dataclass(frozen=True)
class BuildRequest:
    """The engine must already have every image that it uses: BuildKit cannot log in to a registry by itself."""

    path: Path  # its folder is the context
    text: str  # what is built in the file's place
    arguments: Mapping[str, str]
    tag: str
    labels: Mapping[str, str]


def build(api: APIClient, request: BuildRequest, say: Say, cancelled: threading.Event) -> None:
    name = request.path.name
    say(f"building {name}")
    build_log = BuildLog(say)
    with heartbeat(say, f"building {name}", lambda: build_log.last_output):
        for event in _events(api, request):
            if cancelled.is_set():
                raise Cancelled
            build_log.read(event)
            if "error" in event:
                reason = f"could not build {name}: {shorten(plain(event['error'].strip()), _MAX_REASON_LENGTH)}"
                if build_log.last_output:
                    reason += f", after: {build_log.last_output}"
                raise CellError(reason, f"{build_log.text}\n{event['error']}")


def _events(api: APIClient, request: BuildRequest) -> Iterator[Mapping[str, Any]]:
    """Start the build, and yield what the engine says of it. The engine stops it if the connection closes."""
    from docker.errors import APIError

    parameters = {
        "version": _BUILDKIT,
        "t": request.tag,
        "dockerfile": request.path.name,
        "buildargs": json.dumps({**_proxy_arguments(), **request.arguments}),
        "labels": json.dumps(dict(request.labels)),
        "networkmode": "host",  # behind a proxy or a VPN, the bridge often reaches nothing
        "forcerm": "1",
    }
    url = f"{api.base_url}/v{api.api_version}/build"
    headers = {"Content-Type": "application/x-tar"}
    with (
        context_archive(request.path, request.text) as archive,
        api.post(url, params=parameters, data=archive, headers=headers, stream=True) as response,
    ):
        if not response.ok:
            raise APIError(response.reason, response, explanation=plain(response.text.strip(), _MAX_REASON_LENGTH))
        for line in response.iter_lines(chunk_size=None):
            if line.strip():
                yield json.loads(line)


def _proxy_arguments() -> Mapping[str, object]:
    """Return the proxies of Docker's config.json, which `docker build` gives to every build."""
    from docker.utils.config import load_general_config
    from docker.utils.proxy import ProxyConfig

    proxies = load_general_config().get("proxies", {}).get("default", {})
    return ProxyConfig.from_dict(proxies).get_environment()
