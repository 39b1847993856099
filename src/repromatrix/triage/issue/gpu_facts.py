"""GPU names and counts, as tools list them and as people write them."""

from __future__ import annotations

import re

from repromatrix.triage.issue.facts import Fact, Field, NumberedGpu, Rank
from repromatrix.util.text import plain

_LONGEST_NAME = 80

_WORD_START = r"(?<![A-Za-z0-9])"
_WORD_END = r"(?![A-Za-z0-9])"
_FAMILY = r"NVIDIA|GeForce|Tesla|Quadro|Titan|GRID|[RG]TX|AMD|Radeon|Instinct"
_LETTERED_MODEL = r"(?:G[HB]|MI|[ABHKLMPTV])\d{1,4}[A-Z]{0,2}"  # A100, L40S or MI250X
_NUMBERED_MODEL = r"\d{2}[5-9]0(?: ?Ti)?"  # 4090 or 1080 Ti
_AMD_ARCH = r"gfx[0-9a-f]{3,4}"  # gfx90a
_MODEL = f"{_LETTERED_MODEL}|{_NUMBERED_MODEL}|{_AMD_ARCH}"

# "Radeon" or "A100s"
_GPU_WORD = re.compile(rf"{_WORD_START}(?:{_FAMILY}|(?:{_MODEL})s?{_WORD_END})", re.IGNORECASE | re.ASCII)
# "RTX 4070 Ti" or "A100"
_MODEL_WORDS = re.compile(rf"{_WORD_START}(?:(?:[RG]TX|RX) )?(?:{_MODEL})(?: (?:Ti|XTX?))?{_WORD_END}", re.ASCII)
_ARCH = re.compile(rf"\b{_AMD_ARCH}\b")

# "GPU 0: Tesla T4" or "GPU 0,1: Tesla T4"
_NUMBERED_LINE = re.compile(r"GPU (?P<indexes>[0-9]{1,3}(?:,[0-9]{1,3})*) ?: ?(?P<name>.+)")
# "| 0 Tesla T4 On | 00000000:"
_SMI_ROW = re.compile(r"\| ?(?P<indexes>[0-9]{1,3}) (?P<name>.+?) (?:On|Off|WDDM|TCC|MCDM) ?\| ?[0-9A-Fa-f]{4,8}:")
# "GPU models and configuration: 4x A100" or "| Accelerator | A40 |"
_LABELLED = re.compile(
    r"(?:^\|? ?|[,;] )(?:GPUs?(?: models?(?: and configuration)?| type| name)?|Accelerator|Graphics card)"
    r"(?: ?\([^()]{0,40}\))? ?[:|] ?(?P<description>[^|;]+)",
    re.IGNORECASE,
)
# "4x A100" or "4 A100s"
_COUNT_FIRST = re.compile(r"(?P<count>[1-9][0-9]?)(?: ?[x*\u00d7] ?| )(?P<name>.+)", re.IGNORECASE)
# "RTX 4090 x2" or "A100*8"
_COUNT_LAST = re.compile(r"(?P<name>.+?)(?: x| ?[*\u00d7]|(?<=[0-9])x) ?(?P<count>[1-9][0-9]?)", re.IGNORECASE)

_NOISE = re.compile(r"\((?:TM|R)\)|NoGCNArchNameOnOldPyTorch")  # collect_env prints the latter for want of an arch
_AFTER_NAME = re.compile(r"[(,]| MIG [0-9]")  # "(UUID: ...)", ", 46068 MiB" or " MIG 3g.40gb"
_CUT_WORD = re.compile(r"[A-Za-z0-9]*\.\.\.$")  # nvidia-smi cuts long names short: "NVIDIA GeForce RTX 30..."


def gpu_facts_in(line: str) -> list[Fact]:
    return _numbered_gpus(line) or _labelled_gpus(line)


def model_of(name: str) -> str | None:
    """Return the words that another machine with this card also reports: "A100" for "NVIDIA A100-SXM4-40GB"."""
    whole_words = _CUT_WORD.sub("", name)
    model = _MODEL_WORDS.search(whole_words)
    return model[0] if model else None


def _numbered_gpus(line: str) -> list[Fact]:
    match = _NUMBERED_LINE.match(line) or _SMI_ROW.match(line)
    if not match:
        return []
    name = _name_in(match["name"])
    # An error may also read "GPU 0: 15.78 GiB total capacity", so an unknown name counts only from nvidia-smi.
    is_from_smi = "UUID" in line or line.startswith("|")
    if not name or not (is_from_smi or _GPU_WORD.match(name)):
        return []
    indexes = dict.fromkeys(int(index) for index in match["indexes"].split(","))
    return [Fact(NumberedGpu(index), name, Rank.LABEL) for index in indexes]


def _labelled_gpus(line: str) -> list[Fact]:
    match = _LABELLED.search(line)
    if not match:
        return []
    facts = []
    if arch := _ARCH.search(match["description"]):
        facts.append(Fact(Field.ARCH, arch[0], Rank.LIST))
    name = _name_in(match["description"])
    counted = _COUNT_FIRST.fullmatch(name) or _COUNT_LAST.fullmatch(name)
    if counted:
        name = counted["name"]
    if _GPU_WORD.search(name):
        if counted:
            facts.append(Fact(Field.GPUS, counted["count"], Rank.LIST))
        facts.append(Fact(Field.GPU, name.strip(), Rank.LIST))
    return facts


def _name_in(description: str) -> str:
    description = _NOISE.sub("", description)
    name = _AFTER_NAME.split(description)[0]
    name = " ".join(name.split())
    return plain(name)[:_LONGEST_NAME]
