"""The `gpus` axis, which is a count, and the `gpu` axis, which is a model or an architecture."""

from __future__ import annotations

import re
from itertools import pairwise

from repromatrix.errors import InputError
from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Word
from repromatrix.matrix.axes.field import Fields
from repromatrix.matrix.conditions.operators import ORDERINGS, Operator

MAX_GPUS = 1024
LONGEST_ID_WORD = 16
CARD_SEPARATOR = " + "  # between unlike cards in `observed.card`; a name may hold a comma

_COUNT = re.compile(r"(?P<count>[0-9]{1,9})(\.0)?")
_MEANT_AS_A_COUNT = re.compile(r"true|false|yes|no|none|cpu|[0-9]{1,2}")
_SIGN = re.compile(r"[<>=!,]")
_LETTER_OR_DIGIT = re.compile(r"[A-Za-z0-9]")
_DIGIT = re.compile(r"[0-9]")
_WRITTEN_ARCH = re.compile(r"sm_?[0-9]+[a-z]?|gfx[0-9a-f]+", re.IGNORECASE)
_WRITTEN_SM = re.compile(r"^sm_?")
_SM = re.compile(r"sm_([0-9]+)")
_COMPARABLE_SM = re.compile(r"sm_[0-9]{1,4}")
_SM_PREFIX = re.compile(r"\bsm_")
_WORD = re.compile(r"[a-z0-9]+")
# sm_90, a100 or gfx90a, but nothing that could be another axis's word, such as cu124.
_EXACT_IN_AN_ID = re.compile(r"sm_[0-9]+|(?!py|cu|drv|sm)[a-z]{1,3}[0-9]+[a-z]?")


class GpuCount(Axis):
    name = "gpus"
    label = "GPU count"
    heading = "GPUs"
    aliases = ("num_gpus", "gpu_count")
    position = 7
    on_gpu = True
    is_gpu_hardware = True
    absent = "0"
    is_build_argument = True
    has_heading_row = False
    explain_rank = 2
    effort = 7

    def normalise(self, text: str) -> str:
        written = _COUNT.fullmatch(text)
        if not written or int(written["count"]) > MAX_GPUS:
            forms = f"how many GPUs the cell is given, up to {MAX_GPUS}; a model goes under 'gpu'"
            raise spelling.bad_value(self.name, text, forms, is_count=True)
        return str(int(written["count"]))

    def id_word(self, value: str) -> Word:
        return Word(f"{value}gpu", is_exact=True)

    def setting(self, value: str | None) -> str:
        if value is None or value == self.absent:
            return "no GPU"
        return _counted(value)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        actual = observed.get("gpus") or 0
        if actual != int(declared):
            return Check(errors=[f"declared {_counted(declared)}, but the cell sees {actual}"])
        return Check()


class GpuModel(Axis):
    name = "gpu"
    label = "GPU"
    position = 6
    on_gpu = True
    is_gpu_hardware = True
    ignores_case = True  # a name keeps the case that it was written in, which means nothing
    is_build_argument = True
    is_never_masked = True
    has_heading_row = False
    is_ordered = False
    explain_rank = 6
    effort = 9

    def normalise(self, text: str) -> str:
        if _MEANT_AS_A_COUNT.fullmatch(text.lower()):
            raise InputError(f"'gpu' names a model, such as A100 or gfx90a, not {text!r}. For a count, write 'gpus'.")
        choices = text.split("|")
        if _SIGN.search(text) or not all(map(_LETTER_OR_DIGIT.search, choices)):
            forms = "words of a name (A100), sm_90 or gfx90a, with '|' between alternatives"
            raise spelling.bad_value(self.name, text, forms)
        return "|".join(map(_normal_model, choices))

    def id_word(self, value: str) -> Word:
        model = value.lower()
        text = "".join(_WORD.findall(model))
        return Word(text[:LONGEST_ID_WORD], is_exact=bool(_EXACT_IN_AN_ID.fullmatch(model)))

    def is_present(self, fields: Fields) -> bool:
        return has_gpu(fields)

    def equals(self, wanted: str, fields: Fields) -> bool:
        as_the_runtime_says = gpu_matches(wanted, fields.get(self.name), fields.get("arch"))
        return as_the_runtime_says or gpu_matches(wanted, fields.get("card"), None)

    def can_compare(self, wanted: str) -> bool:
        return bool(_COMPARABLE_SM.fullmatch(wanted))

    def compares(self, op: Operator, wanted: str, fields: Fields) -> bool:
        """Only NVIDIA's architectures have an order. The comparison must hold for every GPU."""
        archs = _SM.findall(fields.get("arch") or fields.get(self.name) or "")
        if not archs:
            return False
        wanted_arch = int(wanted.removeprefix("sm_"))
        return all(ORDERINGS[op](int(arch), wanted_arch) for arch in archs)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        devices = observed.get("devices") or []
        strangers = [device for device in devices if not gpu_matches(declared, device["name"], device["arch"])]
        if not strangers or _every_card_matches(declared, observed):
            return Check()
        if declared.startswith("gfx") and not any(device["arch"] for device in strangers):
            return self.unconfirmed()  # under ZLUDA, an AMD card shows no architecture
        device = strangers[0]
        return self.mismatch(declared, f"{device['name']} ({device['arch']})")


def _every_card_matches(declared: str, observed: ObservedStack) -> bool:
    """Whether the kernel's names for the cell's AMD cards meet a demand that ROCm's do not."""
    cards = observed.get("card")
    if not cards:
        return False
    return all(gpu_matches(declared, card, None) for card in cards.split(CARD_SEPARATOR))


def has_gpu(fields: Fields) -> bool:
    return fields.get("gpus", "0") != "0" or "gpu" in fields


def gpu_matches(wanted: str, name: str | None, arch: str | None) -> bool:
    """Whether a GPU has every word of `wanted` in its name or architecture. A10 is not A100."""
    name_words = _words(name or "")
    joined_pairs = [first + second for first, second in pairwise(name_words)]  # RTX3090 is RTX 3090
    offered = {*name_words, *joined_pairs, *_words(arch or "")}
    for choice in wanted.split("|"):
        asked = _words(choice)
        if asked and offered.issuperset(asked):
            return True
    return False


def _words(text: str) -> list[str]:
    """Return the words in lower case. sm_90 is one word, "sm90"."""
    return _WORD.findall(_SM_PREFIX.sub("sm", text.lower()))


def _counted(gpus: str) -> str:
    return "1 GPU" if gpus == "1" else f"{gpus} GPUs"


def _normal_model(model: str) -> str:
    return " ".join(map(_normal_word, model.split()))


def _normal_word(word: str) -> str:
    if _WRITTEN_ARCH.fullmatch(word):
        return _WRITTEN_SM.sub("sm_", word.lower())
    if _DIGIT.search(word):
        return word.upper()
    return word
