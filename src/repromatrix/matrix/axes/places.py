"""The `image`, `interpreter` and `modules` axes, which name an environment that someone else built."""

from __future__ import annotations

import re

from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Word
from repromatrix.matrix.variables import check_variables
from repromatrix.util import versions

HOST_BACKEND = "local"  # the backend that runs no container

_PATH_OR_VARIABLE = re.compile(r"(^| )[/~.]|\$")


class Place(Axis):
    is_place = True
    is_text = True
    has_heading_row = False  # the headings show the versions that were found there
    is_ordered = False

    def normalise(self, text: str) -> str:
        check_variables(text)
        return text


class Image(Place):
    name = "image"
    position = 10
    explain_rank = 9

    def check(self, declared: str, observed: ObservedStack) -> Check:
        """The stack holds the digest of the image that ran, which a tag or a Dockerfile does not predict."""
        if observed.get("image"):
            return Check()
        if observed.get("backend") == HOST_BACKEND:
            return self.mismatch(declared, None)
        return self.unconfirmed()


class Interpreter(Place):
    name = "interpreter"
    position = 11
    explain_rank = 11

    def check(self, declared: str, observed: ObservedStack) -> Check:
        """The stack holds no path, so this confirms only that a Python answered, and on the host."""
        if observed.get("image"):
            return self.mismatch(declared, "a container's Python")
        if observed.get("backend") and observed.get("python"):
            return Check()
        return self.unconfirmed()


class Modules(Place):
    name = "modules"
    aliases = ("module",)
    position = 12
    explain_rank = 10

    def read(self, text: str) -> str | None:
        return super().read(" ".join(text.split()))

    def id_word(self, value: str) -> Word:
        if _PATH_OR_VARIABLE.search(value):
            return super().id_word(value)
        last_module = value.split()[-1]
        text = spelling.slug(last_module.replace("/", ""))
        return Word(text or self.name, is_exact=False)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        """A declared name may be an alias or hold `${VAR}`, so it need not be among the loaded names.

        The loader has asked the module system about each. What is left to doubt is a stack with no modules, or with
        another version of a declared one.
        """
        loaded = (observed.get("modules") or "").split()
        if not loaded:
            return self.unconfirmed()
        if any(_is_replaced(module, loaded) for module in declared.split()):
            return self.unconfirmed()
        return Check()


def _is_replaced(module: str, loaded: list[str]) -> bool:
    """Whether a module such as rocm/6.0 is loaded only in other versions, such as rocm/5.7."""
    name, _, version = module.rpartition("/")
    if not spelling.is_plain_version(version):
        return False
    loaded_versions = []
    for loaded_module in loaded:
        loaded_name, _, loaded_version = loaded_module.rpartition("/")
        if loaded_name == name and versions.parts(loaded_version):
            loaded_versions.append(loaded_version)
    if not loaded_versions:
        return False
    return not any(versions.starts_with(loaded_version, version) for loaded_version in loaded_versions)
