"""Recognises an exception that means that the cell lacks something. It then says nothing about the bug, or torch."""

from __future__ import annotations

import errno
import importlib.util
import os
import shutil
import sysconfig

from .shadows import top_level

_INSTALL_COMPILER = "Install g++ on the host, or give the cell an `image` that has it"
_INSTALL_HEADERS = "Install Python's headers (Debian's python3-dev), or give the cell an `image` that has them"
_ADD_PACKAGE = "Add its package to `install` or `packages` in the matrix, or to the script's inline dependencies"

_ADVICE_BY_PHRASE = {
    "No working C++ compiler found": _INSTALL_COMPILER,  # inductor
    "Failed to find C compiler": _INSTALL_COMPILER,  # triton
    "Ninja is required to load C++ extensions": "Add ninja to `install` in the matrix",
    os.strerror(errno.EROFS): "A repro may write only in its working folder, or under a `:rw` mount",
}
_PROGRAMS_OF_TORCH_COMPILE = ("g++", "gcc", "openssl")


def unwrapped(error: BaseException) -> BaseException:
    """Return what went wrong inside torch.compile, which wraps it in an exception of its own."""
    inner = vars(error).get("inner_exception")
    return inner if isinstance(inner, BaseException) else error


def advice_for(error: BaseException, text: str) -> str | None:
    """Return what to do, if something is missing. `text` is the exception's."""
    if isinstance(error, ModuleNotFoundError) and error.name and not _is_installed(top_level(error.name)):
        if error.name == "torch":
            return "Give the cell a `torch`, or put `# repromatrix: needs torch` in the file"
        return _ADD_PACKAGE
    if "No module named 'setuptools'" in text and not _is_installed("setuptools"):  # a worker's, passed on as text
        return _ADD_PACKAGE
    for program in _PROGRAMS_OF_TORCH_COMPILE:
        if f"{os.strerror(errno.ENOENT)}: {program!r}" in text and not shutil.which(program):
            return f"Install {program} on the host, or give the cell an `image` that has it"
    if _lacks_python_headers(error, text):
        return _INSTALL_HEADERS
    for phrase, advice in _ADVICE_BY_PHRASE.items():
        if phrase in text:
            return advice
    return None


def _lacks_python_headers(error: BaseException, text: str) -> bool:
    """Whether a compiler failed for want of them. If they are there, it was given the wrong folder, which is a bug."""
    # Triton's exception has only the compiler's command, and not its output.
    is_triton_build = type(error).__name__ == "CalledProcessError" and "/triton/" in text
    if "Python.h" not in text and not is_triton_build:
        return False
    folders = [sysconfig.get_path("include"), sysconfig.get_config_var("INCLUDEPY") or ""]
    return not any(os.path.isfile(os.path.join(folder, "Python.h")) for folder in folders)


def _is_installed(package: str) -> bool:
    try:
        return importlib.util.find_spec(package) is not None
    except (ImportError, ValueError):
        return True
