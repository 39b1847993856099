"""What an exception says about a repro: its outcome, and one line for the table."""

from __future__ import annotations

import errno
import importlib.util
import os
import re
import traceback

from ..channel import Message

NO_GPU = re.compile(
    r"Torch not compiled with CUDA|Found no NVIDIA driver|No (CUDA|HIP) GPUs are available"
    r"|no (CUDA|ROCm)-capable device"
    r"|NVIDIA driver on your system is too old|CUDA driver version is insufficient|Cannot initialize CUDA without"
    r"|not linked with support for cuda|deserialize object on a CUDA device|Cannot access accelerator device"
    r"|ProcessGroupNCCL is only supported with GPUs|Unexpected error from cudaGetDeviceCount"
)
ASSERTS_GPU = re.compile(r"assert torch\.cuda\.is_available\(\)\s*(,|#|$)")
EXCEPTION_LINE = re.compile(r"^[\w.]+(Error|Exception)\b.*$", re.MULTILINE)
LONGEST_MESSAGE = 1000


def judge(error: BaseException) -> Message:
    text = _text(error)
    frames = traceback.extract_tb(error.__traceback__, limit=-1)
    statement = (frames[-1].line or "") if frames else ""
    message = _own_line(error, text, statement)
    if os.environ.get("REPROMATRIX_DEVICE") == "cpu" and (NO_GPU.search(text) or ASSERTS_GPU.search(statement)):
        return {"outcome": "skip", "message": f"needs a GPU ({message})"}
    advice = _why_it_cannot_be_judged(error, text)
    if advice is not None:
        return {"outcome": "error", "message": message + advice}
    return {"outcome": "fail", "message": message}


def _why_it_cannot_be_judged(error: BaseException, text: str) -> str | None:
    if isinstance(error, ModuleNotFoundError) and error.name and not _is_installed(error.name.partition(".")[0]):
        if error.name == "torch":
            return ". Give the cell a `torch`, or put `# repromatrix: needs torch` in the file"
        return ". Add its package to `install` or `packages` in the matrix, or to the script's inline dependencies"
    if (
        isinstance(error, SyntaxError)
        and os.path.isfile(error.filename or "")
        and "-packages/" not in str(error.filename)
    ):
        return ""
    if os.strerror(errno.EROFS) in text:
        return ". A repro may write only in its working folder, or under a `:rw` mount"
    if "No working C++ compiler found" in text:
        return ". Give the cell an `image` that has one"
    return None


def _is_installed(package: str) -> bool:
    try:
        return importlib.util.find_spec(package) is not None
    except (ImportError, ValueError):
        return True


def _text(error: BaseException) -> str:
    try:
        return re.sub(r"\x1b\[[0-9;]*m", "", str(error)).strip()
    except Exception:
        return ""


def _own_line(error: BaseException, text: str, statement: str) -> str:
    kind = type(error)
    name = kind.__name__ if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}.{kind.__name__}"
    line = text.partition("\n")[0].strip()
    if "Traceback (most recent call last)" in text:  # a worker's exception, passed on by its parent
        line = " ".join([line, *[found[0] for found in EXCEPTION_LINE.finditer(text)][-1:]])
    if not line and isinstance(error, AssertionError):
        line = statement
    return (f"{name}: {line}" if line else name)[:LONGEST_MESSAGE]
