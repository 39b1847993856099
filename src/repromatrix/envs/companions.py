"""Installs packages so that torch's companions, such as torchvision, follow it in release and in build.

A resolver cannot do that alone. Many companions do not say which torch they need, and none says which build. So uv
resolves, and each companion that it brings is held to the wheels that suit the torch.
"""

from __future__ import annotations

import contextlib
import logging
import platform
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from repromatrix.envs.index import IndexUnreachable, wheel_versions
from repromatrix.envs.packages import installed_from_an_index
from repromatrix.envs.torch_index import TorchFinder, index_trouble
from repromatrix.envs.uv import Install, Uv
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.axes.torch import nightly_date, split_build
from repromatrix.stack import builds
from repromatrix.stack.companions import companions_of
from repromatrix.util.files import read_if_present

log = logging.getLogger(__name__)

_WARNINGS_FILE = "warnings.txt"
_FALLBACKS_FILE = "fallbacks.txt"  # a requirement for each companion that is another build than its torch
_NIGHTLY_DAYS_APART = range(-7, 2)  # a companion is built after torch, so it may bear the next day's date
_WORD = re.compile(r"[\w-]+")


class NoCompanion(CellUnavailable):
    """A companion is needed, and none exists for this torch."""


@dataclass
class _Choice:
    """The wheels of one companion that may be installed."""

    releases: SpecifierSet
    index: str | None = None  # the folder of PyTorch's index that it must come from
    wheels: Sequence[Version] = ()  # those that suit, in that folder
    warnings: list[str] = field(default_factory=list)
    is_fallback: bool = False  # PyTorch's index lacked its build

    def admits(self, version: Version) -> bool:
        if self.index:
            return version in self.wheels
        return self.releases.contains(version, prereleases=True)


def warnings_in(environment: Path) -> list[str]:
    """Return what there was to say of the companions when the environment was built."""
    return read_if_present(environment / _WARNINGS_FILE).splitlines()


def drop_if_fallback_is_over(key: str, uv: Uv, finder: TorchFinder, torch: str, python: str) -> None:
    """Remove a cache entry that has another build of a companion, once PyTorch's index has the right one."""
    entry = uv.cache.entries / key
    fallbacks = [Requirement(line) for line in read_if_present(entry / _FALLBACKS_FILE).splitlines()]
    if not fallbacks or finder.offline:
        return
    companions = Companions(uv, finder, torch, python, fallbacks)
    if any(companions.has_own_build(fallback.name) for fallback in fallbacks):
        log.debug("the torch index now has the right build of a companion in %s", key)
        with contextlib.suppress(OSError):  # another user's cache may be ours to read only
            uv.cache.remove_if_idle(entry)


class Companions:
    """Serves one install. `asked` is what the user requires directly, which is where a pin counts."""

    def __init__(self, uv: Uv, finder: TorchFinder, torch: str, python: str, asked: Sequence[Requirement]) -> None:
        self._uv = uv
        self._finder = finder
        self._torch = torch
        _, self._build = split_build(torch)
        self._python = python
        self._known = companions_of(torch)
        self._asked: defaultdict[str, SpecifierSet] = defaultdict(SpecifierSet)
        for requirement in asked:
            name = canonicalize_name(requirement.name)
            if _names_its_build(requirement):
                self._known.pop(name, None)
            self._asked[name] &= requirement.specifier
        self._choices: dict[str, _Choice] = {}

    def install(self, install: Install, below: Mapping[str, str]) -> None:
        """Carry out the install. A companion in `below` is the cell's already, and is not judged."""
        for name in self._asked:
            if name in self._known and name not in below:
                self._choices[name] = self._choose(name)

        self._attempt(install, below, strays=[])
        while strays := self._rule_out_strays(install.environment, below):
            self._attempt(install, below, strays)

        warnings = [warning for choice in self._choices.values() for warning in choice.warnings]
        if warnings:
            (install.environment / _WARNINGS_FILE).write_text("\n".join(warnings), encoding="utf-8")
        fallbacks = [f"{name}{self._asked[name]}" for name, choice in self._choices.items() if choice.is_fallback]
        if fallbacks:
            (install.environment / _FALLBACKS_FILE).write_text("\n".join(fallbacks), encoding="utf-8")

    def has_own_build(self, name: str) -> bool:
        """Whether PyTorch's index answers, and has a wheel that suits."""
        try:
            return any(self._suitable_on(index, name) for index in self._finder.indexes_of(self._torch))
        except CellError as error:
            log.debug("%s", error)
            return False

    def _attempt(self, install: Install, below: Mapping[str, str], strays: Sequence[str]) -> None:
        indexes = [choice.index for choice in self._choices.values() if choice.index]
        limited = replace(
            install,
            constraints=[*install.constraints, *self._constraints()],
            torch_indexes=list(dict.fromkeys([*install.torch_indexes, *indexes])),
            options=[*install.options, *(f"--upgrade-package={name}" for name in strays)],
        )
        try:
            self._uv.install(limited)
        except CellError as error:
            # uv names the packages that were in its way. Whether one of those does not exist is for the index to say.
            for name in sorted(self._known.keys() & _WORD.findall(error.log)):
                if name not in below:
                    self._require_a_wheel(name)
            raise

    def _constraints(self) -> list[str]:
        constraints = [f"{name}{choice.releases}" for name, choice in self._choices.items()]
        if nightly_date(self._torch):  # uv takes a pre-release only of a package whose specifier has one
            constraints += [f"{name}>=0.dev0" for name in self._known if name not in self._choices]
        return constraints

    def _rule_out_strays(self, environment: Path, below: Mapping[str, str]) -> list[str]:
        """Return the installed companions that do not suit the torch, after narrowing what may take their place."""
        strays = []
        for name, version in installed_from_an_index(environment).items():
            if name not in self._known or below.get(name) == version:
                continue
            was_limited = name in self._choices
            if not was_limited:
                self._choices[name] = self._choose(name)
            choice = self._choices[name]
            if choice.admits(Version(version)):
                continue
            log.debug("%s %s does not suit torch %s, and will be replaced", name, version, self._torch)
            strays.append(name)
            if was_limited:
                choice.releases &= f"!={version}"
        return strays

    def _choose(self, name: str) -> _Choice:
        """Raise NoCompanion if it is plain that nothing suits."""
        if self._has_default_build():
            return self._from_default_index(name)

        for index in self._finder.indexes_of(self._torch):
            if wheels := self._suitable_on(index, name):
                releases = SpecifierSet(f">={wheels[0].public},<={wheels[-1].public}")
                return _Choice(releases, index, wheels, self._warnings_for_pin(name, wheels[-1]))

        choice = self._from_default_index(name)
        lack = self._why_no_build(name)
        if self._build and self._known[name].needs_build:
            raise NoCompanion(f"torch {self._torch} has no {name}: {lack}")
        choice.warnings.append(f"{name} is the default index's build, which may not suit torch {self._torch}: {lack}")
        choice.is_fallback = True
        return choice

    def _has_default_build(self) -> bool:
        """Whether the default index's companions were built for a torch like this one."""
        if nightly_date(self._torch):
            return False
        return "+" not in self._torch or (self._build or "") == builds.default_index_build(self._torch)

    def _from_default_index(self, name: str) -> _Choice:
        if pinned := _pinned_release(self._asked[name]):
            return _Choice(self._asked[name], warnings=self._warnings_for_pin(name, pinned))
        releases = self._known[name].releases
        if releases is None:
            raise NoCompanion(f"torch {self._torch} has no {name}: no release of {name} was made for it")
        return _Choice(SpecifierSet(releases))

    def _suitable_on(self, index: str, name: str) -> list[Version]:
        """Return, oldest first, what suits in one folder of PyTorch's index."""
        try:
            offered = self._finder.versions_on(index, name, self._python)
        except IndexUnreachable as error:
            raise CellError(f"could not find a {name} for torch {self._torch}: {index_trouble(error)}") from error
        asked = self._asked[name]
        is_pinned = _pinned_release(asked) is not None
        suitable = []
        for version in offered:
            # Some wheels bear no tag, as those for aarch64 long did.
            has_build = version.local in (self._build, None)
            has_release = is_pinned or self._is_made_for_torch(name, version)
            if has_build and has_release and asked.contains(version, prereleases=True):
                suitable.append(version)
        return suitable

    def _is_made_for_torch(self, name: str, version: Version) -> bool:
        torchs_date = nightly_date(self._torch)
        its_date = nightly_date(str(version))
        if torchs_date and its_date:
            return (its_date - torchs_date).days in _NIGHTLY_DAYS_APART
        releases = self._known[name].releases
        return releases is not None and SpecifierSet(releases).contains(version)

    def _warnings_for_pin(self, name: str, version: Version) -> list[str]:
        if self._is_made_for_torch(name, version):
            return []
        return [f"{name} is pinned to {version.public}, which was not made for torch {self._torch}"]

    def _why_no_build(self, name: str) -> str:
        if not self._build:
            return "that torch is not one of PyTorch's own builds"
        if not self._finder.indexes_of(self._torch):
            return f"torch-index is none, and the default index has no {self._build} build"
        return f"the torch index has no {self._build} build of {self._wanted(name)} for Python {self._python}"

    def _wanted(self, name: str) -> str:
        """Return the requirement that a wheel must meet, for a message."""
        asked = self._asked[name]
        if _pinned_release(asked) or nightly_date(self._torch):
            return f"{name}{asked}"
        return f"{name}{asked & (self._known[name].releases or '')}"

    def _require_a_wheel(self, name: str) -> None:
        """Raise NoCompanion if the index that it would come from has no release for this torch and Python."""
        choice = self._choices.get(name) or self._choose(name)
        if choice.index or _pinned_release(self._asked[name]):
            return
        try:
            offered = wheel_versions(self._uv.default_index(), name, self._python, platform.machine())
        except IndexUnreachable as error:
            log.debug("the default index cannot be asked for %s: %s", name, error)
            return
        if not any(map(choice.admits, offered)):
            lack = f"the default index has no {name}{choice.releases} for Python {self._python}"
            raise NoCompanion(f"torch {self._torch} has no {name}: {lack}")


def _pinned_release(specifiers: SpecifierSet) -> Version | None:
    """Return 2.5.1 for ==2.5.1, and 2.5 for ==2.5.*. A range is no pin, and nor is ==2.*."""
    for specifier in specifiers:
        release = specifier.version.removesuffix(".*")
        is_whole_major = release != specifier.version and "." not in release
        if specifier.operator == "==" and not is_whole_major:
            return Version(release)
    return None


def _names_its_build(requirement: Requirement) -> bool:
    """Whether it leaves nothing to choose: it is a URL, or a pin such as ==0.20.1+cu118."""
    if requirement.url:
        return True
    return any("+" in specifier.version or specifier.operator == "===" for specifier in requirement.specifier)
