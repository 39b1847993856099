"""GPU names and counts, as tools list them and as people write them."""

from __future__ import annotations

import re

from repromatrix.util.text import plain

_FAMILY = r"NVIDIA|GeForce|Tesla|Quadro|Titan|GRID|[RG]TX|AMD|Radeon|Instinct"
_MODEL = r"(?:G[HB]|MI|[ABHKLMPTV])\d{1,4}[A-Z]{0,2}|\d{2}[5-9]0(?: ?Ti)?|gfx[0-9a-f]{3,4}"
_A_GPU = re.compile(rf"(?<![A-Za-z0-9])(?:{_FAMILY}|(?:{_MODEL})s?(?![A-Za-z0-9]))", re.IGNORECASE | re.ASCII)
_NUMBERED = re.compile(r"GPU ([0-9]{1,3}(?:,[0-9]{1,3})*) ?: ?(.+)")
_SMI_ROW = re.compile(r"\| ?([0-9]{1,3}) (.+?) (?:On|Off|WDDM|TCC|MCDM) ?\| ?[0-9A-Fa-f]{4,8}:")
_NAMED = re.compile(
    r"(?:^\|? ?|[,;] )(?:GPUs?(?: models?(?: and configuration)?| type| name)?|Accelerator|Graphics card)"
    r"(?: ?\([^()]{0,40}\))? ?[:|] ?([^|;]+)",
    re.IGNORECASE,
)
_COUNT_FIRST = re.compile(r"([1-9][0-9]?)(?: ?[x*\u00d7] ?| )(.+)", re.IGNORECASE)
_COUNT_LAST = re.compile(r"(.+?)(?: x| ?[*\u00d7]|(?<=[0-9])x) ?([1-9][0-9]?)", re.IGNORECASE)


def listed_gpus(line: str) -> dict[int, str]:
    """Names by index, from "GPU 0: NAME" or "GPU 0,1: NAME", or in a row of nvidia-smi's table."""
    found = _NUMBERED.match(line) or _SMI_ROW.match(line)
    if found and (name := _name(found[2])) and (_A_GPU.match(name) or "UUID" in line or line.startswith("|")):
        return dict.fromkeys(map(int, found[1].split(",")), name)
    return {}


def named_gpus(line: str) -> dict[str, str]:
    """The fields `gpu`, `gpus` and `arch` that a line such as "GPU: 4x A100" gives."""
    found = _NAMED.search(line)
    if not found:
        return {}
    said = {"arch": arch[0]} if (arch := re.search(r"\bgfx[0-9a-f]{3,4}\b", found[1])) else {}
    name = _name(found[1])
    if count := _COUNT_FIRST.fullmatch(name):
        said["gpus"], name = count[1], count[2]
    elif count := _COUNT_LAST.fullmatch(name):
        name, said["gpus"] = count[1], count[2]
    if _A_GPU.search(name):
        return {**said, "gpu": name.strip()}
    return {"arch": said["arch"]} if arch else {}


def model_of(name: str) -> str | None:
    """The words that another machine with this card also reports: "A100" for "NVIDIA A100-SXM4-40GB"."""
    whole = re.sub(r"[A-Za-z0-9]*\.\.\.$", "", name)  # nvidia-smi cuts long names short
    found = re.search(
        rf"(?<![A-Za-z0-9])(?:(?:[RG]TX|RX) )?(?:{_MODEL})(?: (?:Ti|XTX?))?(?![A-Za-z0-9])", whole, re.ASCII
    )
    return found[0] if found else None


def _name(text: str) -> str:
    text = re.sub(r"\((?:TM|R)\)|NoGCNArchNameOnOldPyTorch", "", text)
    return plain(" ".join(re.split(r"[(,]| MIG [0-9]", text)[0].split()))[:80]
