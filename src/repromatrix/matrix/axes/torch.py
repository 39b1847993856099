"""The `torch` axis."""

from __future__ import annotations

import re
from datetime import date, datetime
from functools import lru_cache

from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Word
from repromatrix.matrix.axes.field import Fields
from repromatrix.matrix.axes.packages import meets_pin
from repromatrix.matrix.axes.runtimes import Cuda, Rocm, Runtime
from repromatrix.matrix.axes.spelling import DOTTED, LOCAL_LABEL, NUMBER, QUALIFIER
from repromatrix.util.versions import MOVING, suffix

LATEST, NIGHTLY = MOVING
OLDEST = "oldest"  # a release takes its place once the project has been read
STALE_NIGHTLY_DAYS = 7
LAST_MINORS = {0: 4, 1: 13}  # of each finished major version

_RELEASE = rf"{NUMBER}\.{NUMBER}(?:\.{NUMBER})?{QUALIFIER}"
_VERSION = re.compile(rf"(?:{OLDEST}|{LATEST}|{NIGHTLY}|{_RELEASE}){LOCAL_LABEL}")
_STABLE = re.compile(r"^stable\b")
_BUILD = re.compile(rf"cpu|cu[0-9]{{2,3}}|rocm{DOTTED}")
_PRERELEASE = re.compile(r"\.?(a|b|rc|dev)")


class Torch(Axis):
    name = "torch"
    aliases = ("pytorch",)
    position = 1
    missing_part = 10**18  # 2.5 installs its newest patch
    is_build_argument = True
    is_never_masked = True
    has_heading_row = False
    explain_rank = 1
    effort = 2

    def normalise(self, text: str) -> str:
        version = spelling.bare_version(text, "pytorch", "torch")
        version = _STABLE.sub(LATEST, version)
        if not _VERSION.fullmatch(version):
            forms = "2.5.1, 2.5, 2.3..2.6, oldest, latest or nightly"
            raise spelling.bad_value(self.name, text, forms, words=(OLDEST, *MOVING), has_ranges=True)
        return version

    def expand_range(self, text: str) -> list[str]:
        return spelling.minors_in(self.name, text, example="2.3..2.6", last_minors=LAST_MINORS)

    def id_word(self, value: str) -> Word:
        if value in (OLDEST, *MOVING):
            return Word(f"torch-{value}", is_exact=True)
        return Word(f"torch{spelling.slug(value)}", spelling.is_plain_version(value))

    def read_in_condition(self, text: str) -> str | None:
        if text.isascii() and text.isdigit():  # too coarse for a cell, but torch<2 is a fair question
            return text
        return super().read_in_condition(text)

    def equals(self, wanted: str, fields: Fields) -> bool:
        actual = fields.get(self.name)
        if actual is None:
            return False
        version, build = split_build(wanted)
        if build is not None and not _has_build(build, fields):
            return False
        if version == NIGHTLY and _is_nightly(actual):
            return True
        return super().equals(version, fields)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        actual = observed.get("torch")
        if not actual:
            return self.mismatch(declared, None)
        if declared == NIGHTLY:
            return self._check_nightly(actual)
        if declared == LATEST:
            return self._check_latest(actual)
        if not meets_pin(actual, declared):
            return self.mismatch(declared, actual)
        if _is_prerelease(actual) and not suffix(declared):
            warning = f"torch {actual} is a pre-release or a build from source, not the release {declared}"
            return Check(warnings=[warning])
        return Check()

    def _check_nightly(self, actual: str) -> Check:
        if suffix(actual).startswith("a"):  # built from source, on a day that its version does not tell
            return self.unconfirmed()
        if not _is_nightly(actual):
            return self.mismatch(NIGHTLY, f"the release {actual}")
        built = nightly_date(actual)
        if built and (date.today() - built).days > STALE_NIGHTLY_DAYS:
            advice = "Its CUDA, ROCm or Python may no longer get nightlies: try a newer one"
            return Check(warnings=[f"torch {actual} is a stale nightly, built on {built}. {advice}"])
        return Check()

    def _check_latest(self, actual: str) -> Check:
        if _is_prerelease(actual):
            return self.mismatch(LATEST, f"the pre-release {actual}")
        return self.unconfirmed()  # `stack.observed` settles it, with the list of releases


def split_build(torch: str) -> tuple[str, str | None]:
    """Return ("2.5.1", "cu118") for "2.5.1+cu118". A tag that names no build stays in the version."""
    version, _, tag = torch.partition("+")
    if _BUILD.fullmatch(tag):
        return version, tag
    return torch, None


def nightly_date(version: str) -> date | None:
    """Return the day on which a nightly such as 2.6.0.dev20241112+cu121 was built. None for any other version."""
    try:
        return datetime.strptime(suffix(version), ".dev%Y%m%d").date()
    except ValueError:
        return None


def _is_nightly(version: str) -> bool:
    return "dev" in suffix(version)


def _is_prerelease(version: str) -> bool:
    return bool(_PRERELEASE.match(suffix(version)))


def _has_build(build: str, fields: Fields) -> bool:
    _, tag = split_build(fields["torch"])
    actual = fields.get("build") or tag
    if actual is not None:
        return actual == build
    runtime, version = _runtime_of(build)  # a declared cell keeps its build under cuda or rocm
    return runtime.equals(version, fields)


@lru_cache(maxsize=256)  # an `exclude` asks for each cell
def _runtime_of(build: str) -> tuple[Runtime, str]:
    runtime = Rocm() if build.startswith("rocm") else Cuda()
    return runtime, runtime.normalise(build)
