"""Whether a repro imported the copies of torch and of the `packages` axes that the probe observed."""

from __future__ import annotations

import os

from ..mirror import unmirrored
from .modules import file_of, namespace_of


def observed_copies(packages: list[str], mirror: str = "") -> dict[str, str]:
    """Return the file of each module that the named distributions provide. `mirror` is the probe's own, if any."""
    from .distributions import modules_of  # only the probe needs it

    files = {}
    imported_torch = file_of("torch")
    if imported_torch and "torch" in packages:
        files["torch"] = imported_torch
        packages = [name for name in packages if name != "torch"]
    files = {**modules_of(packages), **files}
    return {module: unmirrored(os.path.abspath(file), mirror) for module, file in files.items()}


def other_copy(observed: dict[str, str], mirror: str) -> str | None:
    """Return a sentence that names the first module that this process has from elsewhere."""
    for module, observed_file in observed.items():
        file = file_of(module)
        if file is None or file == observed_file:
            continue
        file = os.path.abspath(file)
        if not _is_same_copy(module, file, observed_file, mirror):
            place = _place_of(unmirrored(file, mirror))
            return f"it imported {module} from {place}, which is not the copy that was observed"
    return None


def _is_same_copy(module: str, file: str, observed_file: str, mirror: str) -> bool:
    real_file = unmirrored(os.path.realpath(file), mirror)
    for spelling in (unmirrored(file, mirror), real_file):
        if spelling == observed_file or _is_same_file(spelling, observed_file):
            return True
    # A module may put another of its distribution's modules in its own place.
    may_be_replaced = _is_package(observed_file) or namespace_of(module).get("__name__") != module
    observed_folder = os.path.realpath(os.path.dirname(observed_file))
    return may_be_replaced and real_file.startswith(observed_folder + os.sep)


def _is_same_file(first: str, second: str) -> bool:
    try:
        return os.path.samefile(first, second)
    except (OSError, ValueError):
        return False


def _is_package(file: str) -> bool:
    return os.path.basename(file).startswith("__init__.")


def _place_of(file: str) -> str:
    return os.path.dirname(file) if _is_package(file) else file
