"""Private. The errors meant for users; `cli.main` catches them, prints them and exits with their code."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Its message names the cause and says what to do."""

    exit_code = 1


class InputError(UserError):
    """A bad file, flag or selection."""

    exit_code = 2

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


class CellUnavailable(UserError):
    """This host cannot offer the cell, or no such build exists. A run records it as `not-run`."""

    exit_code = 5


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""
