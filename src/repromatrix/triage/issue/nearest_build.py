"""The published build that is closest to a reported one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from repromatrix.matrix.normalise import make_cell
from repromatrix.stack import builds
from repromatrix.stack.builds import OLDEST_PYTHON
from repromatrix.util.versions import parts, suffix

_PUBLISHED_TAG = re.compile(r"cpu|cu\d+|rocm[\d.]+")  # cu124 or rocm6.2.4
_NGC_TAG = re.compile(r"nv(?P<year>\d\d)\.(?P<month>\d\d?)")  # the end of 2.5.0a0+e000cf0ad9.nv24.10
_PLACE_VALUE = 100  # above any minor or patch number


@dataclass
class NearestBuild:
    axes: dict[str, str]
    reasons: list[str] = field(default_factory=list)  # why an axis was moved; none, if the wanted build exists

    @property
    def torch(self) -> str:
        return self.axes.get("torch", "")


def nearest_build(wanted: Mapping[str, str]) -> NearestBuild:
    """Move these axes as little as it takes for them to be installed."""
    build = NearestBuild(dict(wanted))
    if "torch" in wanted:
        _move_torch(build)
    for toolkit in builds.TOOLKIT_NAMES:
        if toolkit in wanted:
            _move_toolkit(build, toolkit)
    if "python" in wanted:
        _move_python(build)
    return build


def usable_pythons(torch: str) -> list[str]:
    """Return the Python minors that this torch is published for and that a cell can run."""
    published = builds.pythons_for(torch) or ()
    return [minor for minor in published if parts(minor) >= OLDEST_PYTHON]


def usable_releases() -> list[str]:
    """Return the releases of torch that a cell can run, oldest first."""
    return [release for release in builds.releases() if usable_pythons(release)]


def closest(version: str, offered: Iterable[str]) -> str:
    """Return the nearest version, within the same major if there is one. Of two as near, return the first."""

    def distance(candidate: str) -> tuple[bool, int]:
        is_another_major = parts(candidate)[0] != parts(version)[0]
        return is_another_major, abs(_as_number(candidate) - _as_number(version))

    return min(offered, key=distance)


def dotted(numbers: Iterable[int]) -> str:
    return ".".join(str(number) for number in numbers)


def _as_number(version: str) -> int:
    major, minor, patch, *_ = (*parts(version), 0, 0)
    return (major * _PLACE_VALUE + minor) * _PLACE_VALUE + patch


def _move_torch(build: NearestBuild) -> None:
    reported = build.torch
    release = dotted(parts(reported))
    reason = _why_unpublished(reported)
    usable = usable_releases()
    oldest = usable[0]
    if parts(release)[:2] < parts(oldest)[:2]:
        release = oldest
        reason = reason or f"torch {reported} is older than any Python that a cell can run"
    elif no_such_release := builds.why_no_build(make_cell({"torch": release})):
        release = closest(release, usable)
        reason = reason or no_such_release
    elif reason and release not in usable:  # such as a nightly of a version that is not out yet
        release = closest(release, usable)
    build.axes["torch"] = release
    if reason:
        build.reasons.append(reason)


def _why_unpublished(torch: str) -> str | None:
    tag = torch.partition("+")[2]
    if ngc := _NGC_TAG.search(tag):
        image = f"{ngc['year']}.{ngc['month']:0>2}"
        return f"torch {torch} is NVIDIA's own build, from its NGC image {image} (which `image:` can name)"
    if "dev" in suffix(torch):
        return f"torch {torch} is a nightly, and those are not kept for long (`torch: nightly` is today's)"
    if suffix(torch) or (tag and not _PUBLISHED_TAG.fullmatch(tag)):
        return f"torch {torch} is a pre-release, or was built by someone other than PyTorch"
    return None


def _move_toolkit(build: NearestBuild, toolkit: str) -> None:
    wanted = build.axes[toolkit]
    offered = builds.builds_of(build.torch, toolkit)
    if offered and not builds.has_build(build.torch, toolkit, wanted):
        build.axes[toolkit] = closest(wanted, offered)
        build.reasons.append(f"torch {build.torch} is not published for {builds.TOOLKIT_NAMES[toolkit]} {wanted}")


def _move_python(build: NearestBuild) -> None:
    wanted = build.axes["python"]
    offered = usable_pythons(build.torch)  # none, if there is no torch or nothing is on record for it
    if parts(wanted) < OLDEST_PYTHON:
        build.axes["python"] = closest(wanted, offered or [dotted(OLDEST_PYTHON)])
        build.reasons.append(f"cells cannot run Python {wanted}")
    elif offered and wanted not in offered:
        build.axes["python"] = closest(wanted, offered)
        build.reasons.append(f"torch {build.torch} is not published for Python {wanted}")
