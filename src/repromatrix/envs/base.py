"""A cell's base environment: its torch, pytest, numpy and packages, built once into the cache."""

from __future__ import annotations

import contextlib
import json
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from repromatrix.envs import torch_index
from repromatrix.envs.cache import key_of
from repromatrix.envs.eviction import shrink
from repromatrix.envs.index import IndexUnreachable, wheel_versions
from repromatrix.envs.pythons import find_python
from repromatrix.envs.torch_index import TorchSource, TorchSources
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError, UserError
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Settings
from repromatrix.stack import builds
from repromatrix.util.commands import run_tethered
from repromatrix.util.files import write_atomically
from repromatrix.util.versions import minor_of

TORCH_BYTES = 6 * 2**30  # what one more torch takes, give or take
WARM_UP = Path(__file__).parent.parent / "incell" / "warm_up.py"


@dataclass(frozen=True)
class Environment:
    folder: Path
    uv_options: list[str]  # for layers, which should draw on the same index
    warning: str | None = None


class Environments:
    def __init__(self, uv: Uv, settings: Settings, requirements: Sequence[str], *, offline: bool = False) -> None:
        self.sources = TorchSources(uv, settings.torch_index)
        self.trusts_cache = offline  # no index is asked whether `latest` has moved on
        self._uv = uv
        self._cache = uv.cache
        self._settings = settings
        self._requirements = sorted(requirements)

    def request_key(self, cell: Cell, python_version: str) -> str:
        """Equal for cells that ask for the same environment."""
        index = torch_index.own_index(cell, self._settings.torch_index) if cell.get("torch") else None
        build = builds.build_tag(cell) if cell.get("torch") else None
        return self._key("request", python_version, cell.get("torch"), build, index, cell.packages)

    def is_cached(self, cell: Cell, python_version: str) -> bool:
        return self._recall(cell, python_version) is not None

    def releases(self, package: str, cell: Cell) -> list[str]:
        """The releases that the indexes offer, oldest first."""
        own = torch_index.own_index(cell, self._settings.torch_index) if package == "torch" else None
        found = self.sources.offered(own, None)
        try:
            found += wheel_versions(self._uv.default_index(), package, None, platform.machine())
        except IndexUnreachable as error:
            if not found:
                raise UserError(f"the package index cannot be asked for the releases of {package}: {error}") from error
        return list(dict.fromkeys(version.public for version in sorted(found) if not version.is_prerelease))

    @contextlib.contextmanager
    def use(self, cell: Cell, python_version: str, say: Callable[[str], None]) -> Iterator[Environment]:
        recalled = self._recall(cell, python_version)
        torch = cell.get("torch")
        floating = torch and torch_index.is_floating(torch)
        with contextlib.ExitStack() as held:
            if recalled and (self.trusts_cache or not floating):  # a warm run asks no index
                yield self._hold(held, python_version, *recalled, say)
                return
            try:
                environment = self._resolve(held, cell, python_version, say)
            except CellError as error:
                if not recalled:
                    raise
                older = self._hold(held, python_version, *recalled, say)
                warning = f"a newer release may exist; the cached one was used, because {error}"
                environment = Environment(older.folder, older.uv_options, warning)
            yield environment

    def _resolve(
        self, held: contextlib.ExitStack, cell: Cell, python_version: str, say: Callable[[str], None]
    ) -> Environment:
        python = find_python(python_version, self._uv)
        packages = cell.packages
        candidates = self.sources.candidates(cell, python_version, python) if cell.get("torch") else iter([None])
        failures = []
        for source in candidates:
            try:
                environment = self._hold(held, python_version, source, packages, say)
            except CellError as error:
                failures.append(error)
                continue
            choice = {"torch": source and source.version, "own": bool(source and source.index), "packages": packages}
            write_atomically(self._choice_file(cell, python_version), json.dumps(choice))
            return environment
        raise failures[0]

    def _hold(
        self,
        held: contextlib.ExitStack,
        python_version: str,
        source: TorchSource | None,
        packages: dict[str, str],
        say: Callable[[str], None],
    ) -> Environment:
        key = self._entry_key(python_version, source, packages)
        limit = self._settings.cache_limit
        is_new = not self._cache.has(key)
        if is_new:
            say(f"installing torch {source.version}" if source else "installing")
            if source and limit >= 2 * TORCH_BYTES:
                shrink(self._uv, limit - TORCH_BYTES)
        folder = held.enter_context(
            self._cache.use(key, lambda draft: self._build(draft, python_version, source, packages))
        )
        if is_new:
            shrink(self._uv, limit)
        return Environment(folder, source.uv_options if source else [])

    def _build(self, draft: Path, python_version: str, source: TorchSource | None, packages: dict[str, str]) -> None:
        self._uv.make_environment(find_python(python_version, self._uv), draft)
        # An override beats torch's own pin, but installs nothing unless the package is also required.
        overrides = [torch_index.requirement(name, version) for name, version in packages.items()]
        wanted = ["pytest", "pytest-xdist", *overrides, *self._requirements]
        if source:
            wanted += [f"torch=={source.version}", builds.numpy_requirement(source.version)]
        doing = f"install torch {source.version}" if source else "install the cell's packages"
        self._uv.install(doing, draft, wanted, *(source.uv_options if source else []), overrides=overrides)
        names = [*packages, *filter(None, map(_package_name, self._requirements))]
        environ = {"HOME": str(draft), "TMPDIR": str(draft), "CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": "-1"}
        run_tethered(
            [draft / "bin" / "python", "-I", WARM_UP, *names], self._cache.cancelled, environ=environ, cwd=draft
        )

    def _recall(self, cell: Cell, python_version: str) -> tuple[TorchSource | None, dict[str, str]] | None:
        """What this request came to last time, if that is still in the cache."""
        try:
            choice = json.loads(self._choice_file(cell, python_version).read_bytes())
        except (OSError, ValueError):
            return None
        index = torch_index.own_index(cell, self._settings.torch_index) if choice["own"] else None
        source = TorchSource(choice["torch"], index) if choice["torch"] else None
        cached = self._cache.has(self._entry_key(python_version, source, choice["packages"]))
        return (source, choice["packages"]) if cached else None

    def _choice_file(self, cell: Cell, python_version: str) -> Path:
        return self._cache.root / "choices" / f"{self.request_key(cell, python_version)}.json"

    def _entry_key(self, python_version: str, source: TorchSource | None, packages: dict[str, str]) -> str:
        label = f"{f'torch{source.version}-' if source else ''}py{minor_of(python_version)}"
        return self._key(label, python_version, source and source.index, packages)

    def _key(self, label: str, python_version: str, *parts: object) -> str:
        host = (platform.machine(), self._uv.index_identity)
        return key_of(label, minor_of(python_version), self._requirements, host, parts)


def _package_name(requirement: str) -> str | None:
    try:
        return Requirement(requirement).name
    except InvalidRequirement:
        return None
