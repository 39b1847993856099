"""Building through the engine's API, for a host without buildx, and for Podman.

The SDK's `build` will not do: it cannot ask for BuildKit (https://github.com/docker/docker-py/issues/2230), and it
first asks every credential helper for every login.
"""

from __future__ import annotations

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from repromatrix.backends.docker.images.build_log import BuildLog
from repromatrix.backends.docker.images.request import NETWORK, BuildRequest

if TYPE_CHECKING:
    from docker import APIClient
    from requests import Response

_TRACE_EVENT = "moby.buildkit.trace"
_STEP_AS_TEXT = re.compile(r"(\[\d+/\d+\] )?step \d+/\d+", re.IGNORECASE)  # from Podman and the legacy builder

# Field numbers of StatusResponse, in api/services/control/control.proto of BuildKit's source.
_STATUS_STEPS = 1
_STATUS_LOGS = 3
_STEP_DIGEST = 1
_STEP_NAME = 3
_STEP_CACHED = 4
_STEP_STARTED = 5
_LOG_TEXT = 4
_LENGTH_DELIMITED = 2  # a wire type. These messages have only one other, the varint


def build(api: APIClient, request: BuildRequest, build_log: BuildLog, *, buildkit: bool) -> str | None:
    """Return the error, if the build fails. The engine stops the build if this connection closes."""
    url = f"{api.base_url}/v{api.api_version}/build"
    parameters = {
        "version": "2" if buildkit else "1",  # Podman has one builder, which knows BuildKit's syntax
        "t": request.tag,
        "dockerfile": request.path.name,
        "buildargs": json.dumps({**_proxy_arguments(), **request.arguments}),
        "labels": json.dumps(dict(request.labels)),
        "networkmode": NETWORK,
        "forcerm": "1",
    }
    headers = {"Content-Type": "application/x-tar"}
    started_steps: set[bytes] = set()
    with (
        request.archive() as archive,
        api.post(url, params=parameters, data=archive, headers=headers, stream=True) as response,
    ):
        if not response.ok:
            return _refusal(response)
        for event in map(json.loads, filter(None, response.iter_lines(chunk_size=None))):
            if "errorDetail" in event:
                return str(event["errorDetail"]["message"])
            if event.get("id") == _TRACE_EVENT:
                _read_trace(base64.b64decode(event.get("aux") or ""), started_steps, build_log)
            elif text := event.get("stream"):
                _read_text(text, build_log)
    return None


def _refusal(response: Response) -> str:
    """Return the engine's message. A proxy before its socket answers with a page instead."""
    try:
        return str(response.json()["message"])
    except (ValueError, KeyError):
        return f"the engine answered {response.status_code}: {response.text}"


def _proxy_arguments() -> Mapping[str, object]:
    """Return the proxies of Docker's config.json, which `docker build` gives to every build."""
    from docker.utils.config import load_general_config
    from docker.utils.proxy import ProxyConfig

    proxies = load_general_config().get("proxies", {}).get("default", {})
    return ProxyConfig.from_dict(proxies).get_environment()


def _read_text(text: str, build_log: BuildLog) -> None:
    if _STEP_AS_TEXT.match(text):
        build_log.start_step(text.strip())
        build_log.announce(text)
    else:
        build_log.add_output(text)


def _read_trace(message: bytes, started_steps: set[bytes], build_log: BuildLog) -> None:
    status = _fields(message)
    for step in map(_fields, status[_STATUS_STEPS]):
        digest = b"".join(step[_STEP_DIGEST])
        if step[_STEP_STARTED] and digest not in started_steps:
            started_steps.add(digest)
            name = b"".join(step[_STEP_NAME]).decode("utf-8", "replace")
            build_log.start_step(name)
            if not step[_STEP_CACHED]:
                build_log.announce(name)
    for entry in map(_fields, status[_STATUS_LOGS]):
        build_log.add_output(b"".join(entry[_LOG_TEXT]).decode("utf-8", "replace"))


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """Return the values of a protocol buffer, by field number. A field that is zero or false has none."""
    fields = defaultdict(list)
    data = iter(message)
    while key := _varint(data):
        number, wire_type = divmod(key, 8)
        value = _varint(data)
        if wire_type == _LENGTH_DELIMITED:
            fields[number].append(bytes(next(data) for _ in range(value)))
        else:
            fields[number].append(str(value).encode())
    return fields


def _varint(data: Iterator[int]) -> int:
    """Read a number that has seven bits in each byte, the lowest first. Return 0 at the end of the data."""
    value = 0
    for position, byte in enumerate(data):
        has_more, bits = divmod(byte, 128)
        value += bits << (7 * position)
        if not has_more:
            break
    return value
