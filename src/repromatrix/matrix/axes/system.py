"""The `os` axis. Like a driver, it cannot be installed, so its value is a demand on the host."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from repromatrix.incell.observed import LINUX, MACOS, WINDOWS, ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Word

_NAMES = {LINUX: "Linux", WINDOWS: "Windows", MACOS: "macOS"}
# Also as `sys.platform` and GitHub's runners spell them: win32, ubuntu-24.04, macos-latest.
_SPELLINGS = {
    LINUX: re.compile(r"(?:linux|ubuntu)(?:-[\w.-]+)?"),
    WINDOWS: re.compile(r"win(?:32|64)?|windows(?:-[\w.-]+)?"),
    MACOS: re.compile(r"(?:mac(?: ?os)?|osx|darwin)(?:-[\w.-]+)?"),
}


def name_of_system(system: str) -> str:
    return _NAMES.get(system, system)


def system_of(observed: Mapping[str, object]) -> str | None:
    """A stack that names none was stored when cells ran only on Linux."""
    return str(observed.get("os") or LINUX) if observed else None


def are_all_linux(stacks: Iterable[Mapping[str, object]]) -> bool:
    """A stack that was never observed does not count."""
    return all(system_of(observed) in (LINUX, None) for observed in stacks)


def system_in_words(observed: Mapping[str, object]) -> str:
    """Return "Linux", or "Windows (Wine 10.0)"."""
    name = name_of_system(system_of(observed) or "")
    return f"{name} (Wine {observed['wine']})" if observed.get("wine") else name


class System(Axis):
    name = "os"
    label = "OS"
    aliases = ("platform", "system")
    is_never_masked = True
    has_heading_row = False  # the headings show it unless every stack is Linux's
    is_ordered = False
    explain_rank = 8  # and before `build`, which follows from it on the default index
    effort = 9

    def normalise(self, text: str) -> str:
        for system, spellings in _SPELLINGS.items():
            if spellings.fullmatch(text.lower()):
                return system
        raise spelling.bad_value(self.name, text, "linux, windows or macos", words=tuple(_NAMES))

    def id_word(self, value: str) -> Word:
        return Word(value, is_exact=True)

    def setting(self, value: str | None) -> str:
        return name_of_system(value) if value else super().setting(value)

    def observed_value(self, observed: Mapping[str, object]) -> object:
        return system_of(observed)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        actual = system_of(observed)
        return Check() if actual == declared else self.mismatch(declared, actual)
