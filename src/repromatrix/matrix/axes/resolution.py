"""The `resolution` axis: which end of their ranges the project's direct dependencies are taken from."""

from __future__ import annotations

from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Word

HIGHEST = "highest"
LOWEST = "lowest"
_UV_SPELLING = "lowest-direct"


class Resolution(Axis):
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
