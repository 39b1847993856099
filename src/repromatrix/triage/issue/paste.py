"""From bytes as people paste them to plain lines, with one label on each."""

from __future__ import annotations

import html
import re
import unicodedata

from repromatrix.util.files import decode

MAX_BYTES = 8 * 2**20
_LONGEST_LINE = 600  # no label or value is longer; it keeps every pattern's work bounded

_ESCAPED_NEWLINE = re.compile(r"(?:\\r)?\\n")  # as JSON spells a line break
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")  # ESC[1;32m or ESC[?25l
# <br/> or <details open>
_BLOCK_TAG = re.compile(r"</?(br|p|li|ul|tr|div|pre|details|summary|blockquote|h\d)\b[^<>]{0,200}>", re.IGNORECASE)
# <b> or <a href="...">
_INLINE_TAG = re.compile(r"</?(?:b|i|em|strong|code|span|tt|td|th|a)\b[^<>]{0,200}>", re.IGNORECASE)
_OVERLONG_ENTITY = re.compile(r"&#\d{8,}")  # &#123456789; is no character, and html.unescape raises on a huge one
_MARKDOWN = re.compile(
    r"""
      ` | \*\*                  # code and bold
    | [\u200b-\u200f\ufeff]     # characters with no width
    | \\(?=[_+*|.()\[\]<>\#-])  # the backslash of an escape, as in 2.5.1\+cu124
    """,
    re.VERBOSE,
)
_MARGIN = re.compile(
    r"""
    ^(?:
        [>\#*+•-]+[ ]?                  # a quotation, a heading or a bullet
      | \d{1,2}[.)][ ]                  # 1.
      | \[[ xX]\][ ]                    # [x]
      | \d{4}-\d\d-\d\dT[\d:.]+Z[ ]     # a CI log's 2025-01-02T03:04:05.678Z
    )*
    """,
    re.VERBOSE,
)

_LABEL_NAMES = "|".join(
    [
        "(?i:PyTorch version|Python version|Nvidia driver version|GPU models and configuration)",
        "(?:CUDA|ROCM|ROCm SDK|HIP|XPU) used to build PyTorch",
        "Is (?:debug build|[A-Z]{3,7} available)",
        "(?:GCC|Clang|CMake|Libc|transformers|diffusers) version",
        "(?:CUDA/cuDNN|(?<!/)(?<!/ )cuDNN) version",  # "CUDA / cuDNN version" is one label
        "(?:CUDA|HIP|MIOpen) runtime version",
        "Python platform|Platform|(?<![a-z])OS",  # not the end of "macOS"
        r"GPU \d{1,3}|GPU type",
        "CUDA_MODULE_LOADING set to",
        "Versions of relevant libraries",
        r"Using (?:GPU|distributed or parallel set-up) in script\?",
        "Any other relevant information",
    ]
)
# What starts a line of a tool's output: "PyTorch version (GPU?):" or "[pip3] ".
_LABEL = re.compile(
    r"Collecting environment information"
    rf"|(?:{_LABEL_NAMES})(?: ?\([^()\n]{{0,40}}\))? ?:"
    r"|\[(?:pip3?|conda)\] "
)
_BEFORE_SMI_ROW = re.compile(r"(?<=[|+]) (?=\| \d{1,3} [A-Za-z])")  # the first space in "--+ | 0 Tesla T4"


def text_of(data: bytes) -> str:
    """Decode a paste. NULs are dropped, since PowerShell's `>>` appends UTF-16 even to a file in UTF-8."""
    return decode(data).replace("\0", "")


def lines_of(text: str) -> list[str]:
    """Return the lines that say something, without quoting or markup, and with single spaces."""
    text = _without_markup(with_real_newlines(text))
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    lines = []
    for line in _with_one_label_on_each_line(text).splitlines():
        line = _MARGIN.sub("", line[:_LONGEST_LINE])
        line = line.rstrip(" >*-")
        if line:
            lines.append(line)
    return lines


def with_real_newlines(text: str) -> str:
    """Undo the escaping of a text that was copied out of an API's JSON."""
    if text.count("\\n") > text.count("\n"):
        return _ESCAPED_NEWLINE.sub("\n", text)
    return text


def _without_markup(text: str) -> str:
    text = _TERMINAL_CODE.sub("", text)
    text = without_comments(text)
    text = _BLOCK_TAG.sub("\n", text)
    text = _INLINE_TAG.sub(" ", text)
    text = _OVERLONG_ENTITY.sub("", text)
    text = html.unescape(text)
    text = unicodedata.normalize("NFKC", text)  # full-width colons and non-breaking spaces
    return _MARKDOWN.sub("", text)


def without_comments(text: str) -> str:
    """Drop HTML comments, in which issue templates give examples. One that is never closed is kept."""
    start, *pieces = text.split("<!--")
    kept = [start]
    for piece in pieces:
        _, closing, after = piece.partition("-->")
        kept.append(after if closing else piece)
    return "".join(kept)


def _with_one_label_on_each_line(text: str) -> str:
    """Part the lines that a browser or an issue form ran together, often with no space between them."""
    text = _LABEL.sub(r"\n\g<0>", text)
    return _BEFORE_SMI_ROW.sub("\n", text)
