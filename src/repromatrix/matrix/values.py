"""The normal form of each axis's values, from the ways people write them."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix.variables import check_variables
from repromatrix.util import versions

CPU = "cpu"
MAX_GPUS = 1024
MAX_VALUE = 4096  # characters
LAST_TORCH_MINOR = {0: 4, 1: 13}  # of each finished major

_NUMBER = r"[0-9]{1,9}"
_DOTTED = rf"{_NUMBER}(?:\.{_NUMBER})*"
_QUALIFIER = r"(?:[._-]?(?:a|b|rc|dev|post)[0-9]+)*"
_LOCAL = r"(?:\+[a-z0-9._-]+)?"
_BUILD = re.compile(rf"cpu|cu[0-9]{{2,3}}|rocm{_DOTTED}")
_NO_ACCELERATOR = (CPU, "none", "cpuonly", "false", "no")


def check_text(text: str) -> None:
    if len(text) > MAX_VALUE:
        raise InputError(f"A value has {len(text):,} characters, and the limit is {MAX_VALUE:,}.")
    if "${{" in text:
        raise InputError(f"{text!r} is a GitHub Actions expression, which only GitHub can read. Write its value.")
    if re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise InputError(f"{text!r} holds a line break or a control character. Write it on one line, without them.")


@lru_cache(maxsize=65536)
def normal_value(axis: str, text: str | None) -> str | None:
    """None for an axis that is not set. `cuda` and `rocm` may give "cpu", or the other's build tag."""
    if text is None:
        return None
    if axis.startswith("env."):
        check_text(text)
        return text  # an empty variable is not an unset one
    text = " ".join(text.split()) if axis == "modules" else text.strip()
    check_text(text)
    if not text:
        return None
    if axis.startswith("packages."):
        return _package(axis.partition(".")[2], text)
    if axis in ("image", "interpreter", "modules"):
        check_variables(text)
    return _READERS[axis](text) if axis in _READERS else text


def expand_range(axis: str, text: str | None) -> list[str | None]:
    """`2.3..2.6` is each minor from one to the other. Any other value is itself."""
    if text is None or axis not in ("torch", "python") or ".." not in text:
        return [text]
    ends = [re.fullmatch(r"v?([0-9])\.([0-9]{1,2})", end.strip().lower()) for end in text.split("..")]
    if len(ends) != 2 or not ends[0] or not ends[1]:
        example = "2.3..2.6" if axis == "torch" else "3.10..3.13"
        raise InputError(f"{axis} {text!r} is not a range of minor versions, such as {example}. List patches singly.")
    first, last = (int(ends[0][1]), int(ends[0][2])), (int(ends[1][1]), int(ends[1][2]))
    if first > last:
        raise InputError(f"{axis} {text!r} runs backwards. Did you mean '{ends[1][0]}..{ends[0][0]}'?")
    if first[0] != last[0] and (axis != "torch" or last[0] - 1 not in LAST_TORCH_MINOR):
        raise InputError(f"{axis} {text!r} crosses a major version whose last minor is unknown. Write two ranges.")
    return [
        f"{major}.{minor}"
        for major in range(first[0], last[0] + 1)
        for minor in range(
            first[1] if major == first[0] else 0, 1 + (last[1] if major == last[0] else LAST_TORCH_MINOR[major])
        )
    ]


def split_build(torch: str) -> tuple[str, str | None]:
    """("2.5.1", "cu118") for "2.5.1+cu118". A tag that names no build stays in the version."""
    version, _, tag = torch.partition("+")
    return (version, tag) if _BUILD.fullmatch(tag) else (torch, None)


def under_its_vendor(axis: str, value: str) -> tuple[str, str]:
    """("rocm", "6.1") for the value "rocm6.1" on the cuda axis, where pasted matrices put it."""
    found = re.fullmatch(r"(cuda|rocm)(.+)", value) if axis in ("cuda", "rocm") else None
    return (found[1], found[2]) if found else (axis, value)


def _bare(text: str, *prefixes: str) -> str:
    """Lower case, without `==`, `v`, the axis's own name, or a closing `.*`."""
    text = re.sub(rf"^(?:{'|'.join(prefixes)})?[-_ ]?=*\s*v?(?=[0-9])", "", text.lower())
    return re.sub(r"(?<=[0-9])\.[*x]$", "", text)


def _not_a(axis: str, text: str, forms: str, words: tuple[str, ...] = ()) -> InputError:
    advice = did_you_mean(text.lower(), words) or f" Write {forms}."
    several = re.split(r"[,;\s]+", text)
    if re.fullmatch(r"[0-9]+(,[0-9]+)+", text) and axis != "gpus":
        advice = f" Did you mean '{text.replace(',', '.')}'?"
    elif several[1:] and all(re.fullmatch(r"[a-z]*[0-9][\w.+]*|latest|nightly|cpu", one) for one in several):
        advice = f" For several values, write a list: [{', '.join(several)}]."
    elif axis in ("torch", "python") and re.fullmatch(r"[0-9]\.[0-9]+ ?- ?[0-9]\.[0-9]+", text):
        advice = f" Did you mean '{re.sub(' ?- ?', '..', text)}'?"
    elif text[0] in "<>~^!":
        advice = f" A cell has one value, not a bound. Write {forms}."
    return InputError(f"{text!r} is not a value for {axis}.{advice}")


def _torch(text: str) -> str:
    version = _bare(text, "pytorch", "torch")
    version = re.sub(r"^stable\b", "latest", version)
    if not re.fullmatch(rf"(?:latest|nightly|{_NUMBER}\.{_NUMBER}(?:\.{_NUMBER})?{_QUALIFIER}){_LOCAL}", version):
        raise _not_a("torch", text, "2.5.1, 2.5, 2.3..2.6, latest or nightly", versions.MOVING)
    return version


def _python(text: str) -> str:
    version = re.sub(r"^3([0-9]{1,2})$", r"3.\1", _bare(text, "cpython", "python", "py", "cp"))
    if version in ("3.1", "3.2"):
        raise InputError(f"No torch runs on Python {version}. Did you mean '{version}0'? Some tools drop the zero.")
    if not re.fullmatch(r"[23]\.[0-9]{1,2}(\.[0-9]{1,2})?", version):
        raise _not_a("python", text, "a CPython version such as 3.12")
    return version


def _cuda(text: str) -> str:
    if text.lower() in _NO_ACCELERATOR:
        return CPU
    if text.lower().startswith("rocm"):
        return f"rocm{_rocm(text)}"
    version = re.sub(r"^(1[0-9]|[7-9])([0-9])$", r"\1.\2", _bare(text, "cuda", "cu"))
    if not re.fullmatch(rf"([7-9]|1[0-9])(\.[0-9]{{1,2}}(\.{_NUMBER})?)?", version):
        raise _not_a("cuda", text, "12.4, cu124 or cpu", (CPU,))
    return version


def _rocm(text: str) -> str:
    if text.lower() in _NO_ACCELERATOR:
        return CPU
    if re.match(r"cu(da)?[0-9]", text.lower()):
        return f"cuda{_cuda(text)}"
    version = _bare(text, "rocm")
    if re.fullmatch(r"[2-9][0-9]{1,2}", version):
        raise InputError(f"ROCm versions keep their dots, and {text!r} has none. Did you mean '{'.'.join(version)}'?")
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,2}){0,2}", version):
        raise _not_a("rocm", text, "6.2.4, rocm6.2 or cpu", (CPU,))
    return version


def _driver(text: str) -> str:
    demand = re.sub(r"\s*([<>=!,|])\s*", r"\1", text.lower())
    demand = re.sub(r"(^|[,|])==?", r"\1", re.sub(r"\b[rv](?=[0-9])|\.[*x]\b|\.\*", "", demand))
    demand = re.sub(rf"^({_DOTTED})\+$", r">=\1", demand)
    bound = rf"(?:[<>]=?|!=){_DOTTED}"
    if not re.fullmatch(rf"{_DOTTED}(\|{_DOTTED})*|{bound}(,{bound})*", demand):
        raise _not_a("driver", text, '535, 535.104.05 or ">=535"')
    return demand


def _gpus(text: str) -> str:
    count = re.fullmatch(r"([0-9]{1,9})(\.0)?", text)
    if not count or int(count[1]) > MAX_GPUS:
        raise _not_a("gpus", text, f"how many GPUs the cell is given, up to {MAX_GPUS}; a model goes under 'gpu'")
    return str(int(count[1]))


def _gpu(text: str) -> str:
    if text.lower() in ("true", "false", "yes", "no", "none", CPU) or re.fullmatch(r"[0-9]{1,2}", text):
        raise InputError(f"'gpu' names a model, such as A100 or gfx90a, not {text!r}. For a count, write 'gpus'.")
    if re.search(r"[<>=!,]", text) or not all(re.search(r"[A-Za-z0-9]", choice) for choice in text.split("|")):
        raise _not_a("gpu", text, "words of a name (A100), sm_90 or gfx90a, with '|' between alternatives")
    return "|".join(" ".join(map(_gpu_word, choice.split())) for choice in text.split("|"))


def _gpu_word(word: str) -> str:
    if re.fullmatch(r"(?i)sm_?[0-9]+[a-z]?|gfx[0-9a-f]+", word):
        return re.sub(r"^sm_?", "sm_", word.lower())
    return word.upper() if re.search(r"[0-9]", word) else word


def _package(name: str, text: str) -> str:
    version = _bare(text, "")
    if not re.fullmatch(rf"{_DOTTED}{_QUALIFIER}{_LOCAL}", version):
        forms = "a version, or null for the package as resolved; other requirements go under 'install'"
        raise _not_a(f"packages.{name}", text, forms)
    return version


_READERS: dict[str, Callable[[str], str]] = {
    "torch": _torch,
    "python": _python,
    "cuda": _cuda,
    "rocm": _rocm,
    "driver": _driver,
    "gpus": _gpus,
    "gpu": _gpu,
}
