"""Pulling an image into the engine."""

from __future__ import annotations

import logging
import threading
from typing import TYPE_CHECKING

from repromatrix.backends.heartbeat import heartbeat
from repromatrix.backends.protocol import Say
from repromatrix.errors import Cancelled, CellError

if TYPE_CHECKING:
    from docker import APIClient

log = logging.getLogger(__name__)


def pull(api: APIClient, image: str, say: Say, cancelled: threading.Event) -> None:
    from docker.errors import APIError

    say(f"pulling {image}")
    log.debug("pulling %s, which the engine lacks", image)
    credentials = _credentials_for(image, say)
    downloaded: dict[str, int] = {}  # bytes, by layer

    def amount() -> str:
        return f"{sum(downloaded.copy().values()) // 10**6:,} MB downloaded"

    try:
        with heartbeat(say, f"pulling {image}", amount):
            for event in api.pull(image, auth_config=credentials, stream=True, decode=True):
                if cancelled.is_set():
                    raise Cancelled
                if "errorDetail" in event:
                    raise CellError(f"could not pull {image}: {event['errorDetail']['message']}")
                if event.get("status") == "Downloading":
                    downloaded[event["id"]] = event["progressDetail"].get("current", 0)
    except APIError as error:
        raise CellError(f"could not pull {image}: {error.explanation}") from error


def _credentials_for(image: str, say: Say) -> dict[str, str]:
    """Return the user's login for the image's registry alone. Most images need none, so a broken helper is no error."""
    from docker import auth

    registry, _ = auth.resolve_repository_name(image)
    try:
        return auth.load_config().resolve_authconfig(registry) or {}
    except Exception as error:  # a helper is any program, and the SDK does not check its answer
        cause = " ".join(str(error.__cause__ or error).split())
        say(f"not logging in to {registry}, because the credential helper in Docker's config.json failed: {cause}")
        return {}
