"""The `python` axis."""

from __future__ import annotations

import re

from repromatrix.errors import InputError
from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Word

_VERSION = re.compile(r"[23]\.[0-9]{1,2}(\.[0-9]{1,2})?")
_WITHOUT_DOT = re.compile(r"3(?P<minor>[0-9]{1,2})")  # 310, as in cp310
_MAJOR = re.compile(r"[0-9]")


class Python(Axis):
    name = "python"
    label = "Python"
    aliases = ("py", "pyver")
    position = 2
    is_build_argument = True
    is_never_masked = True
    has_heading_row = False
    parts_that_matter = 2
    explain_rank = 7
    effort = 6

    def normalise(self, text: str) -> str:
        version = spelling.bare_version(text, "cpython", "python", "py", "cp")
        if without_dot := _WITHOUT_DOT.fullmatch(version):
            version = f"3.{without_dot['minor']}"
        if version in ("3.1", "3.2"):
            raise InputError(f"No torch runs on Python {version}. Did you mean '{version}0'? Some tools drop the zero.")
        if not _VERSION.fullmatch(version):
            raise spelling.bad_value(self.name, text, "a CPython version such as 3.12", has_ranges=True)
        return version

    def expand_range(self, text: str) -> list[str]:
        return spelling.minors_in(self.name, text, example="3.10..3.13", last_minors={})

    def id_word(self, value: str) -> Word:
        return Word(f"py{spelling.slug(value)}", spelling.is_plain_version(value))

    def read_in_condition(self, text: str) -> str | None:
        if _MAJOR.fullmatch(text):  # too coarse for a cell, but python>=3 is a fair question
            return text
        return super().read_in_condition(text)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        return self.check_version(declared, observed.get("python"))
