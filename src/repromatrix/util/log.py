"""The log that `-v` shows. Modules write to `logging.getLogger(__name__)`, and secrets are masked here."""

from __future__ import annotations

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator

from repromatrix.util.text import URL_CREDENTIALS, one_line

_logger = logging.getLogger("repromatrix")
_masks: list[Callable[[str], str]] = []
# nox prints every library's log, and urllib3's holds the path of each URL.
_LIBRARIES_THAT_LOG = ("charset_normalizer", "docker", "urllib3")


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for mask in _masks:
            text = mask(text)
        return one_line(URL_CREDENTIALS.sub("***", text))


@contextlib.contextmanager
def for_one_command() -> Iterator[None]:
    """Keep the log silent until `show` is called, and silence it again afterwards."""
    _logger.propagate = False  # nox's root logger would print it, unmasked
    _logger.setLevel(logging.WARNING)
    for library in _LIBRARIES_THAT_LOG:
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        yield
    finally:
        _logger.handlers.clear()
        _masks.clear()


def show() -> None:
    """Write the log to standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_MaskingFormatter("%(asctime)s.%(msecs)03d %(name)s: %(message)s", "%H:%M:%S"))
    _logger.handlers[:] = [handler]
    _logger.setLevel(logging.DEBUG)


def add_mask(mask: Callable[[str], str]) -> None:
    """Pass every later line through `mask`."""
    _masks.append(mask)
