"""The `packages` family pins each, and `resolution` takes an end of its range."""

from __future__ import annotations

import re

from repromatrix.errors import InputError
from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Family, Word
from repromatrix.matrix.axes.spelling import DOTTED, LOCAL_LABEL, QUALIFIER
from repromatrix.util.versions import parts, starts_with, suffix

PACKAGE_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")
HIGHEST = "highest"
LOWEST = "lowest"

_UV_SPELLING = "lowest-direct"
_SEPARATORS = re.compile(r"[-_.]+")
_VERSION = re.compile(DOTTED + QUALIFIER + LOCAL_LABEL)
# With fewer than four letters, or another axis's name, the word could be a GPU's or that axis's.
_EXACT_IN_AN_ID = re.compile(r"(?!(torch|cuda|rocm)$)[a-z]{4}[a-z0-9-]*")


class Package(Family):
    name = "packages"
    aliases = ("package",)
    position = 8
    is_build_argument = True
    is_never_masked = True
    effort = 1

    def normalise_member(self, key: str) -> str:
        if not PACKAGE_NAME.fullmatch(key):
            raise InputError(f"{key!r} is not the name of a package. Write packages: {{numpy: [1.26.4, 2.1.3]}}.")
        return _SEPARATORS.sub("-", key).lower()

    def normalise(self, text: str) -> str:
        version = spelling.bare_version(text)
        if not _VERSION.fullmatch(version):
            forms = "a version, or null for the package as resolved; other requirements go under 'install'"
            raise spelling.bad_value(self.name, text, forms)
        return version

    def id_word(self, value: str) -> Word:
        package = self.member.replace("-", "_")
        if package[-1:].isdigit():
            package += "_"  # keep it apart from the version
        has_exact_name = bool(_EXACT_IN_AN_ID.fullmatch(self.member))
        return Word(package + spelling.slug(value), has_exact_name and spelling.is_plain_version(value))

    def check(self, declared: str, observed: ObservedStack) -> Check:
        installed = observed.get("packages") or {}
        actual = installed.get(self.member)
        if actual is None or not meets_pin(actual, declared):
            return self.mismatch(declared, actual)
        return Check()


def meets_pin(installed: str, pinned: str) -> bool:
    """Whether an installed version is the pinned one. As for pip, 2.0 is 2.0.0, and a pinned local label counts."""
    version = installed
    if not suffix(installed):
        zeros = (0,) * len(parts(pinned))
        version = ".".join(map(str, parts(installed) + zeros))
    _, _, installed_label = installed.lower().partition("+")
    _, _, pinned_label = pinned.partition("+")
    return starts_with(version, pinned) and installed_label.startswith(pinned_label)


class Resolution(Axis):
    """Of the project's direct dependencies."""

    name = "resolution"
    is_never_masked = True
    is_ordered = False
    effort = 1

    def normalise(self, text: str) -> str:
        word = text.lower().replace(_UV_SPELLING, LOWEST)
        if word not in (HIGHEST, LOWEST):
            raise spelling.bad_value(self.name, text, f"{HIGHEST} or {LOWEST}", words=(HIGHEST, LOWEST))
        return word

    def id_word(self, value: str) -> Word:
        return Word(value, is_exact=True)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        """The stack has it only if the versions that were resolved are the ones in use."""
        actual = observed.get("resolution")
        if actual != declared:
            return self.mismatch(declared, actual or "other versions in use than those that were resolved")
        return Check()
