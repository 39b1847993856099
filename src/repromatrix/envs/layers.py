"""Packages laid over an environment, which stays untouched and keeps its torch."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repromatrix.envs.cache import key_of
from repromatrix.envs.companions import Companions, drop_if_fallback_is_over, warnings_in
from repromatrix.envs.installs import Installs, LocalProject
from repromatrix.envs.packages import installed_from_an_index, installed_in, requirements_for, site_folder
from repromatrix.envs.project.metadata import (
    REQUIRES_TORCH,
    Metadata,
    build_requirements,
    is_compiled_against_torch,
    read_metadata,
)
from repromatrix.envs.project.resolution import DirectDependencies, direct_dependencies
from repromatrix.envs.pythons import find_python
from repromatrix.envs.torch_index import TorchFinder
from repromatrix.envs.uv import Install, Uv
from repromatrix.errors import CellError
from repromatrix.stack.builds import undeclared_requirements
from repromatrix.stack.companions import companions_of
from repromatrix.util.files import remove_tree
from repromatrix.util.opens import noting_untouched

log = logging.getLogger(__name__)

_PREFIXES_OF_TORCHS_PARTS = ("triton", "pytorch-triton", "nvidia-", "rocm")
_TEST_RUNNERS = ("pytest", "pytest-xdist")
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".bz2", ".xz", ".zst", ".lz", ".lzma", ".tgz", ".tbz", ".txz", ".tlz")
_STAND_IN_MARK = "STAND_IN"
_INPUTS_FILE = "inputs.json"  # beside a wheel: the fingerprint of each of the project's files that its build used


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
    wheels_only: bool = False  # build nothing, and start no Python that can see a layer
    site_folders: list[Path] = field(default_factory=list)  # topmost first
    warnings: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)  # the name and version of each
    resolved: dict[str, str] = field(default_factory=dict)  # the versions that the `resolution` axis chose

    def add_requirements(self, requirements: Sequence[str]) -> None:
        if requirements:
            self._push(self.build(requirements))

    def replace_packages(self, names: Collection[str], requirements: Sequence[str]) -> None:
        """Add a layer in which these packages are chosen anew, whatever lies below."""
        self.packages = {name: version for name, version in self.packages.items() if name not in names}
        self.pinned = []
        self.add_requirements(requirements)
        self.pinned = list(names)

    def add_projects(self, installs: Installs, say: Callable[[str], None], *, resolution: str | None = None) -> None:
        """Add the projects, over a separate layer for their dependencies, which outlasts edits to their code."""
        projects = installs.projects
        if not projects:
            return
        if self.wheels_only:
            raise CellError(f"'wheels-only' takes packages by name, and not the project {projects[0].path.name}")
        wheels = [self._wheel(project, say) for project in projects]
        metadata = [read_metadata(wheel) for wheel in wheels]
        names = [about.name for about in metadata]
        extras = [project.extras for project in projects]
        requirements = []
        dependencies = []
        for about, project, wheel in zip(metadata, projects, wheels, strict=True):
            requirements.append(f"{about.name}{project.extras} @ {wheel.as_uri()}")
            dependencies += requirements_for(self.python_version, about.dependencies, project.extra_names)
        direct = self._direct(resolution, metadata, installs.requirements) if resolution else None

        def build_dependencies(draft: Path) -> None:
            self._install(draft, requirements, what=", ".join(names), dependencies=dependencies, direct=direct)
            self.uv.run("set the project aside", "pip", "uninstall", "--python", draft, *names)

        def build_projects(draft: Path) -> None:
            self.uv.make_environment(self._host_python(), draft)
            self.uv.install(Install("install the project", draft, requirements, ["--no-deps", "--compile-bytecode"]))

        resolving = [direct.strategy, sorted(direct.names), direct.limits] if direct else []
        self._push(self._hold("dependencies", [metadata, extras, *resolving], build_dependencies))
        if direct:
            self.resolved = {name: version for name, version in self.packages.items() if name in direct.names}
            self.pinned = [*self.pinned, *self.resolved]
            self.warnings += direct.warnings(self.resolved)
        identities = [_identity_of(wheel, project) for wheel, project in zip(wheels, projects, strict=True)]
        layer = self._hold("project", identities, build_projects)
        self._push(layer)
        self.projects = [f"{name} {version}" for name, version in installed_in(layer).items()]

    def _direct(self, strategy: str, projects: Sequence[Metadata], installs: Sequence[str]) -> DirectDependencies:
        assert self.python, "only an environment of ours is resolved"
        base = Path(self.python).parent.parent
        fixed = {*self.pinned, *_TEST_RUNNERS, *companions_of(self.packages.get("torch", ""))}
        fixed.update(self.packages.keys() - installed_from_an_index(base).keys())
        fixed.update(filter(_is_part_of_torch, self.packages))
        fixed.update(canonicalize_name(project.name) for project in projects)
        dependencies = [dependency for project in projects for dependency in project.dependencies]
        torch = self.packages.get("torch")
        needed = [*installs, *undeclared_requirements(torch)] if torch else installs
        return direct_dependencies(strategy, dependencies, self.python_version, fixed=fixed, base=base, installs=needed)

    def build(self, requirements: Sequence[str]) -> Path:
        """Return a layer that meets `requirements`, without making it part of the cell."""
        install = partial(self._install, requirements=requirements, what=", ".join(requirements))
        return self._hold("wheels" if self.wheels_only else "layer", sorted(requirements), install)

    def _push(self, layer: Path) -> None:
        self.site_folders.insert(0, site_folder(layer))
        self.packages = {**self.packages, **installed_in(layer)}

    def _hold(self, label: str, content: object, build: Callable[[Path], None]) -> Path:
        """Return the cache's entry for this content over the present packages, built if need be."""
        key = self._key(label, content)
        drop_if_fallback_is_over(key, self.uv, self.finder, self.packages.get("torch", ""), self.python_version)
        entry = self.held.enter_context(self.uv.cache.use(key, build))
        self.warnings += warnings_in(entry)
        return entry

    def _key(self, label: str, content: object) -> str:
        below = [self.python_version, self.packages, list(self.pinned), companions_of(self.packages.get("torch", ""))]
        return key_of(label, content, below, self.uv.index_identity)

    def _host_python(self) -> str:
        return self.python or find_python(self.python_version, self.uv)

    def _install(
        self,
        draft: Path,
        requirements: Sequence[str],
        what: str,
        dependencies: Sequence[Requirement] = (),
        direct: DirectDependencies | None = None,
    ) -> None:
        """Install only what the packages below lack. Empty stand-ins for those make uv resolve against them."""
        self.uv.make_environment(self._host_python(), draft)
        site = site_folder(draft)
        chosen_anew = direct.names if direct else set()
        kept = {name: version for name, version in self.packages.items() if name not in chosen_anew}
        stand_ins = [_write_stand_in(site, name, version) for name, version in kept.items()]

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
        if self.wheels_only:
            _require_names(requirements)
            options = ["--only-binary=:all:", "--no-compile-bytecode"]
            install = replace(install, options=options, other_python=self._host_python())
        if direct:
            install = direct.resolving(install, self.uv)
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
        # A build may list a file without opening it, so a wheel serves only a project with the same names.
        family = self._key("wheel", list(project.fingerprints))
        entry = self._earlier_build(family, project)
        if entry is None:
            entry = self._hold(family, project.fingerprints, partial(self._build_wheel, project, say))
        return next(entry.glob("*.whl"))

    def _earlier_build(self, family: str, project: LocalProject) -> Path | None:
        """Return the entry of a build that used no file which has changed since."""
        for entry in self.uv.cache.entries.glob(f"{family}-*"):
            with contextlib.suppress(FileNotFoundError):  # it was evicted just now
                inputs = json.loads((entry / _INPUTS_FILE).read_bytes())
                if inputs.items() <= project.fingerprints.items():
                    return self.held.enter_context(self.uv.cache.use(entry.name, _never_build))
        return None

    def _build_wheel(self, project: LocalProject, say: Callable[[str], None], draft: Path) -> None:
        name = project.path.name
        say(f"building {name}")
        if project.path.is_dir():
            inputs = self._build_a_copy(project, draft)
        else:
            self._run_build(project.path, draft)
            inputs = project.fingerprints
        (draft / _INPUTS_FILE).write_text(json.dumps(inputs), encoding="utf-8")

    def _build_a_copy(self, project: LocalProject, draft: Path) -> dict[str, str]:
        """Return the fingerprints of the files that the build used."""
        copy = draft / "source" / project.path.name
        copied = project.copy_to(copy)
        files = {copy / name for name in copied}
        not_empty = {file for file in files if file.stat().st_size}  # tar, for one, packs an empty file unopened
        with noting_untouched(not_empty) as untouched:
            self._run_build(copy, draft)
        remove_tree(copy.parent)
        if untouched == not_empty:  # every build opens some, so this file system does not tell
            untouched.clear()

        inputs = {name: digest for name, digest in project.fingerprints.items() if copy / name not in untouched}
        log.debug("the build of %s used %d of its %d files", copy.name, len(inputs), len(files))
        for name, digest in inputs.items():
            if copied.get(name) != digest:  # the wheel would be kept as that of the earlier code
                raise CellError(f"{name} changed while the run was setting up. Run again")
        return inputs

    def _run_build(self, to_build: Path, draft: Path) -> None:
        name = to_build.name
        options = []
        environ = {}
        if is_compiled_against_torch(to_build):
            # It needs the cell's own torch, and not one that an isolated build would fetch.
            if self.python is None:
                raise CellError(f"{name} is compiled against torch, which is inside the image: install it there")
            log.debug("%s needs torch to build, so it is built against the cell's", name)
            options.append("--no-build-isolation")
            environ["PYTHONPATH"] = self._path_with_build_tools(to_build)

        command = ["build", "--wheel", "--python", self._host_python(), *options]
        self.uv.run(f"build {name}", *command, "--out-dir", draft, to_build, environ=environ)

    def _path_with_build_tools(self, project_folder: Path) -> str:
        """Return a PYTHONPATH of the cell's layers, under one more with what the build needs besides torch."""
        tools = [tool for tool in build_requirements(project_folder) if not REQUIRES_TORCH.match(tool)]
        layer = self.build(tools or ["setuptools"])
        folders = [site_folder(layer), *self.site_folders]
        return os.pathsep.join(map(str, folders))


def _require_names(requirements: Sequence[str]) -> None:
    for text in requirements:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            requirement = None
        # uv would take such a name for a file.
        if requirement is None or requirement.url or requirement.name.lower().endswith(_ARCHIVES):
            raise CellError(f"'wheels-only' takes packages by name, and not {text}")


def _never_build(draft: Path) -> None:
    raise FileNotFoundError(draft)


def _identity_of(wheel: Path, project: LocalProject) -> str:
    """Return the project's digest if it is itself the wheel, or else the key of the wheel's entry in the cache."""
    return project.digest if wheel == project.path else wheel.parent.name


def _is_part_of_torch(package: str) -> bool:
    if package.startswith("nvidia-ml-py"):  # only bindings to the driver
        return False
    return package == "torch" or package.startswith(_PREFIXES_OF_TORCHS_PARTS)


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
