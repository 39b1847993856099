"""Packages laid over an environment, which stays untouched and keeps its torch."""

from __future__ import annotations

import contextlib
import email
import logging
import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from repromatrix.envs.cache import key_of
from repromatrix.envs.companions import Companions, drop_if_fallback_is_over, warnings_in
from repromatrix.envs.installs import LocalProject
from repromatrix.envs.packages import installed_in, requirements_for, site_folder
from repromatrix.envs.pythons import find_python
from repromatrix.envs.torch_index import TorchFinder
from repromatrix.envs.uv import Install, Uv
from repromatrix.errors import CellError
from repromatrix.stack.companions import companions_of

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

log = logging.getLogger(__name__)

_PREFIXES_OF_TORCHS_PARTS = ("triton", "pytorch-triton", "nvidia-", "rocm")
_REQUIRES_TORCH = re.compile(r"torch(?![\w.-])")  # "torch>=2", but not "torchvision"
_IMPORTS_TORCH = re.compile(rb"^\s*(import|from) torch\b", re.MULTILINE)
_METADATA_FILE = re.compile(r"[^/]+\.dist-info/METADATA")
_EXTRA = re.compile(r"[\w.-]+")  # each name in "[a, b]"
_STAND_IN_MARK = "STAND_IN"


class _Metadata(NamedTuple):
    """What a wheel says of itself. It is part of a cache key, as a list."""

    name: str
    dependencies: list[str]


@dataclass
class Layers:
    """The layers of one cell."""

    uv: Uv
    finder: TorchFinder
    held: contextlib.ExitStack  # keeps the layers from eviction until it closes
    python_version: str
    python: str | None  # the cell's own, where this host can run it
    packages: dict[str, str]  # all that lies below the next layer
    pinned: Sequence[str]  # packages that no layer may replace, besides torch
    torch_indexes: Sequence[str] = ()
    site_folders: list[Path] = field(default_factory=list)  # topmost first
    warnings: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)  # the name and version of each

    def add_requirements(self, requirements: Sequence[str]) -> None:
        if requirements:
            self._push(self.build(requirements))

    def add_projects(self, projects: Sequence[LocalProject], say: Callable[[str], None]) -> None:
        """Add the projects, over a separate layer for their dependencies, which outlasts edits to their code."""
        if not projects:
            return
        wheels = [self._wheel(project, say) for project in projects]
        metadata = [_read_metadata(wheel) for wheel in wheels]
        names = [about.name for about in metadata]
        extras = [project.extras for project in projects]
        requirements = []
        dependencies = []
        for about, its_extras, wheel in zip(metadata, extras, wheels, strict=True):
            requirements.append(f"{about.name}{its_extras} @ {wheel.as_uri()}")
            chosen_extras = _EXTRA.findall(its_extras)
            dependencies += requirements_for(self.python_version, about.dependencies, chosen_extras)

        def build_dependencies(draft: Path) -> None:
            self._install(draft, requirements, what=", ".join(names), dependencies=dependencies)
            self.uv.run("set the project aside", "pip", "uninstall", "--python", draft, *names)

        def build_projects(draft: Path) -> None:
            self.uv.make_environment(self._host_python(), draft)
            self.uv.install(Install("install the project", draft, requirements, ["--no-deps", "--compile-bytecode"]))

        self._push(self._hold("dependencies", [metadata, extras], build_dependencies))
        digests = [project.digest for project in projects]
        layer = self._hold("project", digests, build_projects)
        self._push(layer)
        self.projects = [f"{name} {version}" for name, version in installed_in(layer).items()]

    def build(self, requirements: Sequence[str]) -> Path:
        """Return a layer that meets `requirements`, without making it part of the cell."""
        install = partial(self._install, requirements=requirements, what=", ".join(requirements))
        return self._hold("layer", sorted(requirements), install)

    def _push(self, layer: Path) -> None:
        self.site_folders.insert(0, site_folder(layer))
        self.packages = {**self.packages, **installed_in(layer)}

    def _hold(self, label: str, content: object, build: Callable[[Path], None]) -> Path:
        """Return the cache's entry for this content over the present packages, built if need be."""
        torch = self.packages.get("torch", "")
        below = [self.python_version, self.packages, list(self.pinned), companions_of(torch)]
        key = key_of(label, content, below, self.uv.index_identity)
        drop_if_fallback_is_over(key, self.uv, self.finder, torch, self.python_version)
        entry = self.held.enter_context(self.uv.cache.use(key, build))
        self.warnings += warnings_in(entry)
        return entry

    def _host_python(self) -> str:
        return self.python or find_python(self.python_version, self.uv)

    def _install(
        self, draft: Path, requirements: Sequence[str], what: str, dependencies: Sequence[Requirement] = ()
    ) -> None:
        """Install only what the packages below lack. Empty stand-ins for those make uv resolve against them."""
        self.uv.make_environment(self._host_python(), draft)
        site = site_folder(draft)
        stand_ins = [_write_stand_in(site, name, version) for name, version in self.packages.items()]

        torch = self.packages.get("torch")
        doing = f"install {what} beside torch {torch}" if torch else f"install {what}"
        install = Install(
            doing,
            draft,
            requirements,
            options=["--compile-bytecode"],
            constraints=self._constraints(),
            torch_indexes=self.torch_indexes,
        )
        if torch:
            asked = [*requirements_for(self.python_version, requirements), *dependencies]
            Companions(self.uv, self.finder, torch, self.python_version, asked).install(install, below=self.packages)
        else:
            self.uv.install(install)

        for stand_in in stand_ins:
            if (stand_in / _STAND_IN_MARK).exists():  # uv may have put the real package in its place
                shutil.rmtree(stand_in)
        if torch and "torch" in installed_in(draft):
            raise CellError(f"could not {doing}: it would replace the cell's torch")

    def _constraints(self) -> list[str]:
        """Return pins for the packages below that a layer must not replace."""
        pins = []
        for name, version in self.packages.items():
            if _is_part_of_torch(name) or name in self.pinned:
                pins.append(f"{name}=={version}")
        has_numpy_1 = self.packages.get("numpy", "").startswith("1.")
        if has_numpy_1 and self.packages.get("torch") and "numpy" not in self.pinned:
            pins.append("numpy<2")  # a torch that came with numpy 1 may not work with 2
        return pins

    def _wheel(self, project: LocalProject, say: Callable[[str], None]) -> Path:
        if project.path.suffix == ".whl":
            return project.path
        entry = self._hold("wheel", project.digest, partial(self._build_wheel, project, say))
        return next(entry.glob("*.whl"))

    def _build_wheel(self, project: LocalProject, say: Callable[[str], None], draft: Path) -> None:
        name = project.path.name
        say(f"building {name}")
        copies = draft / "source"
        to_build = project.path
        if to_build.is_dir():
            to_build = copies / name
            project.copy_to(to_build)

        options = []
        environ = {}
        if _is_compiled_against_torch(to_build):
            # It needs the cell's own torch, and not one that an isolated build would fetch.
            if self.python is None:
                raise CellError(f"{name} is compiled against torch, which is inside the image: install it there")
            log.debug("%s needs torch to build, so it is built against the cell's", name)
            options.append("--no-build-isolation")
            environ["PYTHONPATH"] = self._path_with_build_tools(to_build)

        command = ["build", "--wheel", "--python", self._host_python(), *options]
        self.uv.run(f"build {name}", *command, "--out-dir", draft, to_build, environ=environ)
        shutil.rmtree(copies, ignore_errors=True)

    def _path_with_build_tools(self, project_folder: Path) -> str:
        """Return a PYTHONPATH of the cell's layers, under one more with what the build needs besides torch."""
        tools = [tool for tool in _build_requirements(project_folder) if not _REQUIRES_TORCH.match(tool)]
        layer = self.build(tools or ["setuptools"])
        folders = [site_folder(layer), *self.site_folders]
        return ":".join(map(str, folders))


def _is_part_of_torch(package: str) -> bool:
    if package.startswith("nvidia-ml-py"):  # only bindings to the driver
        return False
    return package == "torch" or package.startswith(_PREFIXES_OF_TORCHS_PARTS)


def _is_compiled_against_torch(project_folder: Path) -> bool:
    if any(_REQUIRES_TORCH.match(requirement) for requirement in _build_requirements(project_folder)):
        return True
    setup = project_folder / "setup.py"
    return setup.is_file() and bool(_IMPORTS_TORCH.search(setup.read_bytes()))


def _build_requirements(project_folder: Path) -> list[str]:
    try:
        pyproject = tomllib.loads((project_folder / "pyproject.toml").read_text("utf-8"))
        return list(pyproject["build-system"]["requires"])
    except (OSError, ValueError, KeyError):
        return ["setuptools", "wheel"]


def _read_metadata(wheel: Path) -> _Metadata:
    try:
        with zipfile.ZipFile(wheel) as archive:
            for file in archive.namelist():
                if _METADATA_FILE.fullmatch(file):
                    headers = email.message_from_bytes(archive.read(file))
                    return _Metadata(headers["Name"], headers.get_all("Requires-Dist", []))
    except zipfile.BadZipFile as error:
        raise CellError(f"{wheel.name} is not a wheel") from error
    raise CellError(f"{wheel.name} is not a wheel")


def _write_stand_in(site: Path, name: str, version: str) -> Path:
    """Make a package look installed, with no files but its metadata. Return its .dist-info folder."""
    dist_info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    dist_info.mkdir()
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    (dist_info / "METADATA").write_text(metadata, encoding="utf-8")
    (dist_info / _STAND_IN_MARK).touch()
    record = [f"{dist_info.name}/{file},,\n" for file in ("METADATA", _STAND_IN_MARK, "RECORD")]
    (dist_info / "RECORD").write_text("".join(record))
    return dist_info
