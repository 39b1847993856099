"""The published build that is closest to a reported one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from repromatrix.matrix.normalise import make_cell
from repromatrix.stack import builds
from repromatrix.stack.builds import OLDEST_PYTHON
from repromatrix.util.versions import parts, suffix

_PUBLISHED_TAG = re.compile(r"|cpu|cu\d+|rocm[\d.]+")


def installable(wanted: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """These axes moved as little as it takes, and the reason for each move."""
    axes, reasons = dict(wanted), []
    if "torch" in axes:
        axes["torch"], why = _release(axes["torch"])
        reasons += [why] if why else []
    torch = axes.get("torch", "")
    for vendor, name in builds.VENDOR_NAMES.items():
        offered = builds.builds_of(torch, vendor)
        if vendor in axes and offered and not builds.has_build(torch, vendor, axes[vendor]):
            axes[vendor] = closest(axes[vendor], offered)
            reasons.append(f"torch {torch} is not published for {name} {wanted[vendor]}")
    if python := axes.get("python"):
        offered = pythons(torch) or [python if parts(python) >= OLDEST_PYTHON else ".".join(map(str, OLDEST_PYTHON))]
        if python not in offered:
            axes["python"] = closest(python, offered)
            too_old = parts(python) < OLDEST_PYTHON
            reasons.append(
                f"{'cells cannot run' if too_old else f'torch {torch} is not published for'} Python {python}"
            )
    return axes, reasons


def pythons(torch: str) -> list[str]:
    return [minor for minor in builds.pythons_for(torch) or () if parts(minor) >= OLDEST_PYTHON]


def usable_releases() -> list[str]:
    return [release for release in builds.releases() if pythons(release)]


def closest(version: str, offered: Iterable[str]) -> str:
    """The same major if there is one, then the nearest minor; of two as near, the first."""
    return min(offered, key=lambda other: (_major(other) != _major(version), abs(_place(other) - _place(version))))


def _major(version: str) -> int:
    return parts(version)[0]


def _place(version: str) -> int:
    major, minor, patch = (*parts(version), 0, 0)[:3]
    return (major * 100 + minor) * 100 + patch


def _release(torch: str) -> tuple[str, str | None]:
    number, tag = ".".join(map(str, parts(torch))), torch.partition("+")[2]
    why = None
    if ngc := re.search(r"nv(\d\d)\.(\d\d?)", tag):
        why = f"torch {torch} is NVIDIA's own build, from its NGC image {ngc[1]}.{ngc[2]:0>2} (which `image:` can name)"
    elif "dev" in suffix(torch):
        why = f"torch {torch} is a nightly, and those are not kept for long (`torch: nightly` is today's)"
    elif suffix(torch) or not _PUBLISHED_TAG.fullmatch(tag):
        why = f"torch {torch} is a pre-release, or was built by someone other than PyTorch"
    usable = usable_releases()
    if parts(number)[:2] < parts(usable[0])[:2]:
        return usable[0], why or f"torch {torch} is older than any Python that a cell can run"
    never = builds.why_no_build(make_cell({"torch": number}))
    if never or (why and number not in usable):
        return closest(number, usable), why or never
    return number, why
