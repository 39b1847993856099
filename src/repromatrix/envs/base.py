"""A cell's base environment: its torch, pytest, numpy and packages, built once into the cache.

What a cell asks for, such as torch 2.5, is a request. What that came to, such as 2.5.1+cpu, is a recipe. The cache has
an entry for each recipe, and a file under choices/ that gives each request's last recipe.
"""

from __future__ import annotations

import contextlib
import json
import logging
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypedDict

from packaging.utils import canonicalize_name

from repromatrix.envs import torch_index
from repromatrix.envs.cache import key_of
from repromatrix.envs.companions import Companions, NoCompanion, drop_if_fallback_is_over, warnings_in
from repromatrix.envs.eviction import shrink
from repromatrix.envs.index import IndexUnreachable, wheel_versions
from repromatrix.envs.packages import python_in, requirements_for
from repromatrix.envs.pythons import find_python
from repromatrix.envs.torch_index import TorchFinder, TorchOffer
from repromatrix.envs.uv import Install, Uv
from repromatrix.errors import CellError, UserError
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Settings
from repromatrix.stack import builds
from repromatrix.stack.companions import companions_of
from repromatrix.util.commands import run_tethered
from repromatrix.util.files import write_atomically
from repromatrix.util.system import layout
from repromatrix.util.versions import minor_of

log = logging.getLogger(__name__)

TORCH_BYTES = 6 * 2**30  # what one more torch takes, give or take
WARM_UP = Path(__file__).parent.parent / "incell" / "warm_up.py"


@dataclass(frozen=True)
class Environment:
    folder: Path
    torch_indexes: list[str]  # for layers, which should draw on the same index
    warnings: list[str]

    def with_warning(self, warning: str) -> Environment:
        return replace(self, warnings=[warning, *self.warnings])


@dataclass(frozen=True)
class _Recipe:
    python_version: str
    torch: TorchOffer | None
    packages: dict[str, str]
    requirements: Sequence[str]  # those of `install`

    @property
    def passed_over(self) -> str | None:
        return self.torch.passed_over if self.torch else None

    @property
    def torch_indexes(self) -> list[str]:
        return self.torch.torch_indexes if self.torch else []


class _Choice(TypedDict):
    """A file under choices/. It leaves out the index's URL, which may hold credentials."""

    torch: str | None
    own: bool  # it came from PyTorch's own index
    packages: dict[str, str]


class Environments:
    """Finds or builds base environments. `offline` means that no index is asked for better than what is cached."""

    def __init__(
        self, uv: Uv, settings: Settings, requirements_of: Callable[[Cell], Sequence[str]], *, offline: bool = False
    ) -> None:
        self._uv = uv
        self._cache = uv.cache
        self._settings = settings
        self._requirements_of = requirements_of
        self.finder = TorchFinder(uv, settings.torch_index, offline=offline)

    def request_key(self, cell: Cell, python_version: str) -> str:
        """Return a key that is equal for cells that ask for the same environment."""
        torch = cell.get("torch")
        build = builds.build_tag(cell) if torch else None
        index = self._own_index(cell) if torch else None
        return self._key(
            "request",
            python_version,
            self._requirements_in_base(cell),
            [torch, build, index, self._packages_in_base(cell)],
        )

    def is_cached(self, cell: Cell, python_version: str) -> bool:
        return self._recall(cell, python_version) is not None

    def releases(self, package: str, cell: Cell, python: str | None = None) -> list[str]:
        """Return the releases that the indexes offer, for this Python or for any, oldest first."""
        versions = []
        index = self._own_index(cell)
        if index and package == "torch":
            try:
                versions += self.finder.versions_on(index, package, python=python)
            except IndexUnreachable as error:
                log.debug("the torch index cannot be reached, so only the default index counts: %s", error)
        try:
            versions += wheel_versions(self._uv.default_index(), package, python=python, machine=platform.machine())
        except IndexUnreachable as error:
            if not versions:
                raise UserError(f"the package index cannot be asked for the releases of {package}: {error}") from error
            log.debug("the default index cannot be reached, so only the torch index counts: %s", error)
        releases = [version.public for version in sorted(versions) if not version.is_prerelease]
        return list(dict.fromkeys(releases))

    @contextlib.contextmanager
    def use(self, cell: Cell, python_version: str, say: Callable[[str], None]) -> Iterator[Environment]:
        """Yield the cell's environment, which is built if need be, and safe from eviction until the block ends."""
        with contextlib.ExitStack() as in_use:
            yield self._obtain(cell, python_version, in_use, say)

    def _obtain(
        self, cell: Cell, python_version: str, in_use: contextlib.ExitStack, say: Callable[[str], None]
    ) -> Environment:
        recalled = self._recall(cell, python_version)
        if recalled is None:
            log.debug("%s: no cached environment meets its request", cell.id)
            return self._resolve(cell, python_version, in_use, say)
        is_fallback = self._is_fallback(cell, recalled)
        if self.finder.offline or not (is_fallback or _is_floating(cell)):
            log.debug("%s: taking the same environment as last time, without asking an index", cell.id)
            environment = self._hold(recalled, in_use, say)
            if is_fallback:
                return environment.with_warning(_other_build(cell, "no other was cached"))
            return environment

        log.debug("%s: asking whether a better torch %s can be had", cell.id, cell.get("torch"))
        try:
            return self._resolve(cell, python_version, in_use, say, own_index_only=bool(recalled.torch_indexes))
        except CellError as error:
            environment = self._hold(recalled, in_use, say)
            if is_fallback:
                environment = environment.with_warning(_other_build(cell, "no other was cached"))
            return environment.with_warning(f"a newer release may exist; the cached one was used, because {error}")

    def _is_fallback(self, cell: Cell, recipe: _Recipe) -> bool:
        """Whether its torch is another build than the one that PyTorch's index was to give."""
        if recipe.torch is None or recipe.torch.index or self._own_index(cell) is None:
            return False
        return builds.default_index_build(recipe.torch.version) != builds.build_tag(cell)

    def _resolve(
        self,
        cell: Cell,
        python_version: str,
        in_use: contextlib.ExitStack,
        say: Callable[[str], None],
        *,
        own_index_only: bool = False,
    ) -> Environment:
        """Take the first recipe that can be installed, and remember it. If none can, raise the first one's error."""
        failure: CellError | NoCompanion | None = None
        for recipe in self._recipes(cell, python_version):
            passed_over = str(failure) if failure else recipe.passed_over
            if not recipe.torch_indexes and (own_index_only or isinstance(failure, NoCompanion)):
                raise failure or CellError(str(passed_over))
            notice = self._notice(cell, recipe, passed_over)
            if notice:
                say(notice)  # before the download, which may be many times the size
            try:
                environment = self._hold(recipe, in_use, say)
            except (CellError, NoCompanion) as error:
                log.debug("%s: %s", cell.id, error)
                failure = failure or error
                continue
            self._remember(cell, recipe)
            return environment.with_warning(notice) if notice else environment
        assert failure  # `_recipes` yields, or else raises
        raise failure

    def _notice(self, cell: Cell, recipe: _Recipe, passed_over: str | None) -> str | None:
        """Return what to tell the user of a recipe that was not the first choice."""
        if self._is_fallback(cell, recipe):
            return _other_build(cell, str(passed_over))
        if recipe.torch_indexes and passed_over:
            return f"an older nightly is used, because {passed_over}"
        return None

    def _recipes(self, cell: Cell, python_version: str) -> Iterator[_Recipe]:
        python = find_python(python_version, self._uv)
        if not cell.get("torch"):
            yield _Recipe(python_version, None, self._packages_in_base(cell), self._requirements_in_base(cell))
            return
        for offer in self.finder.offers(cell, python_version, python):
            yield _Recipe(python_version, offer, self._packages_in_base(cell), self._requirements_in_base(cell))

    def _hold(self, recipe: _Recipe, in_use: contextlib.ExitStack, say: Callable[[str], None]) -> Environment:
        """Return the recipe's environment, built if need be, and keep it from eviction until `in_use` closes."""
        key = self._entry_key(recipe)
        if recipe.torch:
            drop_if_fallback_is_over(key, self._uv, self.finder, recipe.torch.version, minor_of(recipe.python_version))
        is_new = not self._cache.has(key)
        if is_new and recipe.torch:
            say(f"installing torch {recipe.torch.version}")
            self._make_room_for_torch()
        elif is_new:
            say("installing")
        folder = in_use.enter_context(self._cache.use(key, partial(self._build, recipe)))
        if is_new:
            shrink(self._uv, self._settings.cache_limit)
        return Environment(folder, recipe.torch_indexes, warnings_in(folder))

    def _make_room_for_torch(self) -> None:
        limit = self._settings.cache_limit
        if limit >= 2 * TORCH_BYTES:  # under a smaller limit, this would empty the cache before every install
            shrink(self._uv, limit - TORCH_BYTES)

    def _build(self, recipe: _Recipe, draft: Path) -> None:
        python = find_python(recipe.python_version, self._uv)
        self._uv.make_environment(python, draft)

        # An override beats torch's own pin, but installs nothing unless the package is also required.
        overrides = [torch_index.requirement(name, version) for name, version in recipe.packages.items()]
        requirements = ["pytest", "pytest-xdist", *overrides, *recipe.requirements]
        install = Install("install the cell's packages", draft, requirements, overrides=overrides)
        minor = minor_of(recipe.python_version)
        asked = requirements_for(minor, overrides)
        for requirement in requirements_for(minor, recipe.requirements):
            if canonicalize_name(requirement.name) not in recipe.packages:
                asked.append(requirement)
        if recipe.torch:
            version = recipe.torch.version
            install = replace(
                install,
                doing=f"install torch {version}",
                requirements=[*requirements, f"torch=={version}", *builds.undeclared_requirements(version)],
                torch_indexes=recipe.torch_indexes,
            )
            Companions(self._uv, self.finder, version, minor, asked).install(install, below={})
        else:
            self._uv.install(install)

        self._warm_up(draft, [requirement.name for requirement in asked])

    def _warm_up(self, draft: Path, packages: Sequence[str]) -> None:
        """Import the packages once, with no GPU, so that their bytecode is written before the folder is read-only."""
        environ = {
            **layout.system_variables(),
            **dict.fromkeys(layout.HOME_AND_TMP_VARIABLES, str(draft)),
            "CUDA_VISIBLE_DEVICES": layout.NO_DEVICES,
            "ROCR_VISIBLE_DEVICES": "-1",
        }
        python = python_in(draft)
        run_tethered([python, "-I", WARM_UP, *packages], self._cache.cancelled, environ=environ, cwd=draft)

    def _remember(self, cell: Cell, recipe: _Recipe) -> None:
        choice = _Choice(
            torch=recipe.torch.version if recipe.torch else None,
            own=bool(recipe.torch and recipe.torch.index),
            packages=recipe.packages,
        )
        write_atomically(self._choice_file(cell, recipe.python_version), json.dumps(choice))

    def _recall(self, cell: Cell, python_version: str) -> _Recipe | None:
        """Return what this request came to last time, if that is still in the cache."""
        try:
            choice: _Choice = json.loads(self._choice_file(cell, python_version).read_bytes())
        except (OSError, ValueError):
            return None
        torch = None
        if choice["torch"]:
            index = self._own_index(cell) if choice["own"] else None
            torch = TorchOffer(choice["torch"], index)
        recipe = _Recipe(python_version, torch, choice["packages"], self._requirements_in_base(cell))
        if not self._cache.has(self._entry_key(recipe)):
            return None
        return recipe

    def _packages_in_base(self, cell: Cell) -> dict[str, str]:
        """Under `wheels-only` they go in a layer, since a base environment's packages are imported on the host."""
        return {} if self._settings.wheels_only else cell.packages

    def _requirements_in_base(self, cell: Cell) -> Sequence[str]:
        return [] if self._settings.wheels_only else self._requirements_of(cell)

    def _own_index(self, cell: Cell) -> str | None:
        return torch_index.own_index(cell, self._settings.torch_index)

    def _choice_file(self, cell: Cell, python_version: str) -> Path:
        return self._cache.root / "choices" / f"{self.request_key(cell, python_version)}.json"

    def _entry_key(self, recipe: _Recipe) -> str:
        label = f"py{minor_of(recipe.python_version)}"
        if recipe.torch is None:
            return self._key(label, recipe.python_version, recipe.requirements, [None, recipe.packages])
        version = recipe.torch.version
        beside_torch = [builds.undeclared_requirements(version), companions_of(version)]
        parts = [recipe.torch.index, recipe.packages, beside_torch]
        return self._key(f"torch{version}-{label}", recipe.python_version, recipe.requirements, parts)

    def _key(self, label: str, python_version: str, requirements: Sequence[str], parts: Sequence[object]) -> str:
        host = [platform.machine(), self._uv.index_identity]
        return key_of(label, minor_of(python_version), sorted(requirements), host, parts)


def _is_floating(cell: Cell) -> bool:
    torch = cell.get("torch")
    return torch is not None and torch_index.is_floating(torch)


def _other_build(cell: Cell, reason: str) -> str:
    return f"torch is from the default index, in place of PyTorch's {builds.build_tag(cell)} build, because {reason}"
