"""What the probe saw in a cell, held against what the cell declared."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.compare import gpu_matches
from repromatrix.stack import builds, libraries
from repromatrix.stack.demands import driver_meets
from repromatrix.util.versions import parts, starts_with, suffix

_NAMES = {"torch": "torch", "python": "Python", **builds.VENDOR_NAMES}
_NOT_THE_STACK = ("devices", "libraries", "library_path", "not_preloaded", "unusable", "env")
_DEVICE_LISTS = re.compile(r"\w*_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|CUDA_DEVICE_ORDER")
_LOADS_FILES = ("LD_PRELOAD", "LD_AUDIT")


@dataclass
class Check:
    errors: list[str] = field(default_factory=list)
    unconfirmed: list[str] = field(default_factory=list)  # declared axes that could not be observed in full
    warnings: list[str] = field(default_factory=list)


def check(cell: Cell, observed: Mapping[str, Any]) -> Check:
    """A cell with any error must give no results."""
    found = Check(warnings=libraries.warnings(cell, observed))
    if observed.get("unusable"):  # the rest is half observed, and would only repeat this
        found.errors.append(observed["unusable"])
        return found
    _check_torch(cell, observed, found)
    for axis in ("python", "cuda", "rocm"):
        if wanted := cell.get(axis):
            _check_version(axis, wanted, observed.get(axis), found)
    for name, wanted in cell.packages.items():
        _check_package(name, wanted, observed, found)
    found.errors += libraries.swaps_that_failed(cell, observed)
    _check_gpus(cell, observed, found)
    return found


def fields(observed: Mapping[str, Any]) -> dict[str, str]:
    """Flat, for conditions."""
    flat = {name: value for name, value in observed.items() if not isinstance(value, dict | list)}
    flat["torch_archs"] = " ".join(observed.get("torch_archs") or ()) or None
    for family in ("packages", "env", "fingerprints"):
        flat.update({f"{family}.{name}": value for name, value in (observed.get(family) or {}).items()})
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in flat.items()
        if value is not None
    }


def digest(observed: Mapping[str, Any]) -> str:
    """Equal for the same stack on any host. What a path changed shows in the versions and the fingerprints."""
    stack = {name: value for name, value in observed.items() if name not in _NOT_THE_STACK and value is not None}
    if not stack.get("fingerprints"):  # equal to a stored stack that lacks the field
        stack.pop("fingerprints", None)
    stack["devices"] = sorted(f"{gpu.get('name')} {gpu.get('arch')}" for gpu in observed.get("devices") or ())
    variables = {name: _without_paths(name, value) for name, value in (observed.get("env") or {}).items()}
    stack["env"] = {name: value for name, value in variables.items() if value is not None}
    return hashlib.sha256(json.dumps(stack, sort_keys=True).encode()).hexdigest()[:12]


def _without_paths(name: str, value: str) -> str | None:
    if name in _LOADS_FILES:
        return " ".join(file.rpartition("/")[2] for file in re.split(r"[:\s]+", value) if file) or None
    if _DEVICE_LISTS.fullmatch(name) or name.endswith("PATH") or value.startswith(("/", "~")):
        return None
    return re.sub(r"[^\s:,;=]*/[^\s:,;]*", "", value)


def _mismatch(name: str, wanted: str, actual: str | None) -> str:
    return f"declared {name} {wanted}, but found {actual or 'none'}"


def _check_version(axis: str, wanted: str, actual: str | None, found: Check) -> None:
    if actual and starts_with(actual, wanted):
        return
    if not actual or starts_with(wanted, actual):  # seen, but less precisely than declared
        found.unconfirmed.append(axis)
    else:
        found.errors.append(_mismatch(_NAMES[axis], wanted, actual))


def _is_met(actual: str | None, wanted: str) -> bool:
    """For what pip names: 2.0 is 2.0.0, and a declared local label counts."""
    if actual is None:
        return False
    padded = actual if suffix(actual) else ".".join(map(str, parts(actual) + (0,) * len(parts(wanted))))
    label = wanted.partition("+")[2]
    return starts_with(padded, wanted) and actual.lower().partition("+")[2].startswith(label)


def _check_torch(cell: Cell, observed: Mapping[str, Any], found: Check) -> None:
    wanted, actual = cell.get("torch"), observed.get("torch")
    if not wanted:
        return
    if not actual:
        found.errors.append(_mismatch("torch", wanted, None))
    elif wanted == "nightly":
        if suffix(actual).startswith("a"):  # built from source, on a day that its version does not tell
            found.unconfirmed.append("torch")
        elif "dev" not in suffix(actual):
            found.errors.append(_mismatch("torch", wanted, f"the release {actual}"))
    elif wanted == "latest":
        _check_latest(cell, actual, observed.get("python") or "", found)
    elif not _is_met(actual, wanted):
        found.errors.append(_mismatch("torch", wanted, actual))
    elif _is_prerelease(actual) and not suffix(wanted):
        found.warnings.append(f"torch {actual} is a pre-release or a build from source, not the release {wanted}")


def _is_prerelease(version: str) -> bool:
    return bool(re.match(r"\.?(a|b|rc|dev)", suffix(version)))


def _check_latest(cell: Cell, actual: str, python: str, found: Check) -> None:
    """Latest is the newest release that has this cell's Python and build."""
    fitting = [
        release
        for release in builds.releases()
        if any(starts_with(python, minor) for minor in builds.pythons_for(release) or ())
        and all(builds.has_build(release, vendor, cell.get(vendor)) for vendor in builds.VENDOR_NAMES)
    ]
    is_behind = bool(fitting) and parts(actual) < parts(fitting[-1])
    if _is_prerelease(actual):
        found.errors.append(_mismatch("torch", "latest", f"the pre-release {actual}"))
    elif builds.installs_torch(cell):
        if is_behind:
            found.warnings.append(f"the index's latest torch is {actual}, though {fitting[-1]} has been released")
    elif is_behind:
        found.errors.append(_mismatch("torch", "latest", f"{actual}, and {fitting[-1]} has been released"))
    else:
        found.unconfirmed.append("torch")  # no index was asked whether there is a newer one


def _check_package(name: str, wanted: str, observed: Mapping[str, Any], found: Check) -> None:
    actual = (observed.get("packages") or {}).get(name)
    if not _is_met(actual, wanted):
        found.errors.append(_mismatch(name, wanted, actual))
    elif libraries.is_unseen(name, observed):
        found.unconfirmed.append(f"packages.{name}")


def _check_gpus(cell: Cell, observed: Mapping[str, Any], found: Check) -> None:
    count, driver, model = observed.get("gpus") or 0, observed.get("driver"), cell.get("gpu")
    if count != cell.gpus:
        found.errors.append(f"declared {cell.gpus} GPU{'' if cell.gpus == 1 else 's'}, but the cell sees {count}")
    if demand := cell.get("driver"):
        if not driver:
            found.unconfirmed.append("driver")
        elif not driver_meets(driver, demand):
            found.errors.append(_mismatch("driver", demand, driver))
    devices = observed.get("devices") or ()
    others = [gpu for gpu in devices if model and not gpu_matches(model, gpu["name"], gpu["arch"])]
    if model and others:
        if model.startswith("gfx") and not any(gpu["arch"] for gpu in others):
            found.unconfirmed.append("gpu")
        else:
            found.errors.append(_mismatch("GPU", model, f"{others[0]['name']} ({others[0]['arch']})"))
    for name, value in cell.env.items():
        if name.endswith("_VISIBLE_DEVICES") and 0 < count < value.count(",") + 1:
            found.warnings.append(f"{name} names {value.count(',') + 1} GPUs, but the cell sees {count}")
