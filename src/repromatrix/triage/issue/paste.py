"""From bytes as people paste them to plain lines, one label on each."""

from __future__ import annotations

import html
import re
import unicodedata

from repromatrix.matrix.encodings import marked_encoding

MAX_BYTES = 8 * 2**20
_LONGEST_LINE = 600  # no label or value is longer; it keeps every pattern's work bounded

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_TAG = re.compile(r"</?(br|p|li|ul|tr|div|pre|details|summary|blockquote|h\d)\b[^<>]{0,200}>", re.IGNORECASE)
_INLINE_TAG = re.compile(r"</?(?:b|i|em|strong|code|span|tt|td|th|a)\b[^<>]{0,200}>", re.IGNORECASE)
_MARGIN = re.compile(r"^(?:[>#*+•-]+ ?|\d{1,2}[.)] |\[[ xX]\] |\d{4}-\d\d-\d\dT[\d:.]+Z )*")

# Labels that tools print. A browser or an issue form often runs their lines together, even with no space between.
_LABELS = re.compile(
    r"Collecting environment information"
    r"|(?:(?i:PyTorch version|Python version|Nvidia driver version|GPU models and configuration)"
    r"|(?:CUDA|ROCM|ROCm SDK|HIP|XPU) used to build PyTorch|Is (?:debug build|[A-Z]{3,7} available)"
    r"|(?:GCC|Clang|CMake|Libc|(?<!/)(?<!/ )cuDNN|CUDA/cuDNN|(?:CUDA|HIP|MIOpen) runtime"
    r"|transformers|diffusers) version"
    r"|Python platform|CUDA_MODULE_LOADING set to|GPU \d{1,3}|GPU type|(?<![a-z])OS|Platform"
    r"|Versions of relevant libraries"
    r"|Using (?:GPU|distributed or parallel set-up) in script\?|Any other relevant information)"
    r"(?: ?\([^()\n]{0,40}\))? ?:"
    r"|\[(?:pip3?|conda)\] "
)
_TABLE_ROW = re.compile(r"(?<=[|+]) (?=\| \d{1,3} [A-Za-z])")


def decode(data: bytes) -> str:
    """PowerShell's `>` writes UTF-16, and a copy of that may have lost its mark."""
    if encoding := marked_encoding(data):
        return data.decode(encoding, errors="replace")
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 20:
        return data.decode("utf-16-be" if even > odd else "utf-16-le", errors="replace")
    return data.replace(b"\0", b"").decode("utf-8-sig", errors="replace")


def lines_of(text: str) -> list[str]:
    """Without quoting, markup, templates' comments or empty lines, and with single spaces."""
    text = re.sub(r"(?:\\r)?\\n", "\n", text) if text.count("\\n") > text.count("\n") else text  # from an API's JSON
    text = _INLINE_TAG.sub(" ", _TAG.sub("\n", _without_comments(_COLOUR.sub("", text))))
    text = unicodedata.normalize("NFKC", html.unescape(re.sub(r"&#\d{8,}", "", text)))
    text = re.sub(r"[`\u200b-\u200f\ufeff]|\*\*|\\(?=[_+*|.()\[\]<>#-])", "", text)
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    text = _TABLE_ROW.sub("\n", _LABELS.sub(lambda label: f"\n{label[0]}", text))
    lines = (_MARGIN.sub("", line[:_LONGEST_LINE]).rstrip(" >*-") for line in text.splitlines())
    return [line for line in lines if line]


def _without_comments(text: str) -> str:
    first, *rest = text.split("<!--")
    return "".join([first, *(piece.partition("-->")[2] if "-->" in piece else piece for piece in rest)])
