"""Two axes that the product does not have, written as a maintainer would write them."""

from repromatrix.matrix.axes.base import Axis, Check, Word
from repromatrix.matrix.axes.spelling import bad_value

MACHINES = {"x86_64": "x86_64", "amd64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}


class Machine(Axis):
    """The processor's architecture, which the probe observes."""

    name = "machine"
    aliases = ("cpu_arch",)

    def normalise(self, text):
        if text.lower() not in MACHINES:
            raise bad_value(self.name, text, "x86_64 or aarch64")
        return MACHINES[text.lower()]

    def id_word(self, value):
        return Word(value, is_exact=True)

    def check(self, declared, observed):
        actual = observed.get("machine")
        if actual is None:
            return self.unconfirmed()
        if actual != declared:
            return self.mismatch(declared, actual)
        return Check()


class Cooling(Axis):
    """The least that an axis can be. Nothing observes it, and it has no check."""

    name = "cooling"
