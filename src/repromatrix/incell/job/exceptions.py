"""What an exception says about a repro: its outcome, and one line for the table."""

from __future__ import annotations

import os
import re
import traceback

from ..wire import Finding, Outcome
from . import missing_parts

# What torch, CUDA and ROCm say when there is no GPU to use.
NO_GPU_PHRASES = (
    "Torch not compiled with CUDA",
    "Found no NVIDIA driver",
    "No CUDA GPUs are available",
    "No HIP GPUs are available",
    "no CUDA-capable device",
    "no ROCm-capable device",
    "NVIDIA driver on your system is too old",
    "CUDA driver version is insufficient",
    "Cannot initialize CUDA without",
    "not linked with support for cuda",
    "deserialize object on a CUDA device",
    "Cannot access accelerator device",
    "ProcessGroupNCCL is only supported with GPUs",
    "Unexpected error from cudaGetDeviceCount",
)
LONGEST_MESSAGE = 1000
_CUT = "..."  # by this the host knows that a secret may have been cut in two
_UNEXPECTED_FAILURE = 3  # the gravest kind of finding

_ASSERTS_GPU = re.compile(r"assert torch\.cuda\.is_available\(\)\s*(,|#|$)")  # and nothing more
_EXCEPTION_LINE = re.compile(r"^[\w.]+(?:Error|Exception)\b.*$", re.MULTILINE)  # ValueError: bad shape
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


def finding_for(error: BaseException) -> Finding:
    text = _text_of(error)
    statement = _raising_statement(error)
    message = _summary(error, text, statement)
    if os.environ.get("REPROMATRIX_DEVICE") == "cpu" and _wants_a_gpu(error, text, statement):
        return {"outcome": Outcome.SKIP, "message": f"needs a GPU ({message})", "lacks_gpu": True}
    if _is_users_syntax_error(error):
        return {"outcome": Outcome.ERROR, "message": message}
    cause = missing_parts.unwrapped(error)
    causes_text = _text_of(cause)
    advice = missing_parts.advice_for(cause, causes_text)
    if advice:
        return {"outcome": Outcome.ERROR, "message": f"{_summary(cause, causes_text, statement)}. {advice}"}
    return {"outcome": Outcome.FAIL, "message": message}


def finding_for_exit(text: str) -> Finding:
    """Return the finding for `sys.exit("text")`."""
    first_line = text.strip().partition("\n")[0]
    return {"outcome": Outcome.FAIL, "message": shortened(f"exit status 1: {first_line}")}


def gravest(findings: list[Finding]) -> Finding:
    """Return the first of a test's gravest findings, with the messages of its other failures."""
    finding = max(findings, key=_gravity).copy()
    failures = [other["message"] for other in findings if is_unexpected_failure(other)]
    further = [message for message in dict.fromkeys(failures) if message != finding["message"]]
    if further:
        finding["also"] = further
    return finding


def is_unexpected_failure(finding: Finding) -> bool:
    return _gravity(finding) == _UNEXPECTED_FAILURE


def _gravity(finding: Finding) -> int:
    if finding["outcome"] == Outcome.SKIP:
        return 0
    if finding["outcome"] == Outcome.PASS:
        return 1
    if finding.get("xfail"):
        return 2
    return _UNEXPECTED_FAILURE


def _text_of(error: BaseException) -> str:
    try:
        return _COLOUR_CODE.sub("", str(error)).strip()
    except Exception:  # its __str__ is the repro's code
        return ""


def _raising_statement(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__, limit=-1)
    if not frames:
        return ""
    return frames[-1].line or ""


def _summary(error: BaseException, text: str, statement: str) -> str:
    line = text.partition("\n")[0].strip()
    if "Traceback (most recent call last)" in text:  # a worker's exception, passed on by its parent
        workers_exceptions = _EXCEPTION_LINE.findall(text)
        if workers_exceptions:
            line = f"{line} {workers_exceptions[-1]}"
    if not line and isinstance(error, AssertionError):
        line = statement
    name = _class_name(error)
    return shortened(f"{name}: {line}" if line else name)


def shortened(summary: str) -> str:
    if len(summary) <= LONGEST_MESSAGE:
        return summary
    return summary[: LONGEST_MESSAGE - len(_CUT)] + _CUT


def _class_name(error: BaseException) -> str:
    error_class = type(error)
    if error_class.__module__ in ("builtins", "__main__"):
        return error_class.__name__
    return f"{error_class.__module__}.{error_class.__name__}"


def _wants_a_gpu(error: BaseException, text: str, statement: str) -> bool:
    """Whether the exception says that there is no GPU. A failed check that only quotes such words does not."""
    if _ASSERTS_GPU.search(statement):
        return True
    if "Traceback (most recent call last)" in text and _EXCEPTION_LINE.search(text):  # a worker's exception
        name, _, line = _EXCEPTION_LINE.findall(text)[-1].partition(": ")
        is_check = name == "AssertionError"
    else:
        line = text.partition("\n")[0]
        is_check = isinstance(error, AssertionError) or not isinstance(error, Exception)  # such as pytest's Failed
    if is_check:
        return bool(line.startswith(NO_GPU_PHRASES))
    return any(phrase in line for phrase in NO_GPU_PHRASES)


def _is_users_syntax_error(error: BaseException) -> bool:
    """Whether a file of the user's does not parse. In generated code or an installed package, that may be the bug."""
    if not isinstance(error, SyntaxError) or not error.filename:
        return False
    return os.path.isfile(error.filename) and "-packages/" not in str(error.filename)
