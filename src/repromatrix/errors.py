"""Private. The errors meant for users; `cli.invoke` catches them, prints them and exits with their code."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NOTHING_MEASURED = 5
    INTERRUPTED = 130


class UserError(Exception):
    """Its message names the cause and says what to do."""

    exit_code = ExitCode.FAILED


class InputError(UserError):
    """A bad file, flag or selection."""

    exit_code = ExitCode.BAD_INPUT

    def __init__(self, message: str, *, file: object = None, line: int | None = None) -> None:
        place = ":".join(str(part) for part in (file, line) if part is not None)
        super().__init__(f"{place}: {message}" if place else message)
        self.cause = message
        self.file = file
        self.line = line


class CellError(UserError):
    """One cell could not be set up. A run records it as that cell's `error` and goes on."""

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log


class BackendFailed(CellError):
    """The backend broke before the cell's first message, so another one may still run the cell."""


class CellUnavailable(UserError):
    """This host cannot offer the cell, or no such build exists. A run records it as `not-run`."""

    exit_code = ExitCode.NOTHING_MEASURED


class Cancelled(Exception):
    """The run was interrupted. It unwinds a worker thread, and is never shown."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence to append to a message, or nothing when no choice is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    if not close:
        return ""
    return f" Did you mean '{close[0]}'?"
