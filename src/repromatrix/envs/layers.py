"""Packages laid over an environment, which stays untouched and keeps its torch."""

from __future__ import annotations

import contextlib
import email
import re
import shutil
import sys
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from repromatrix.envs.cache import key_of
from repromatrix.envs.installs import LocalProject
from repromatrix.envs.packages import installed_in, site_folder
from repromatrix.envs.pythons import find_python
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PART_OF_TORCH = re.compile(r"torch$|(pytorch-)?triton|nvidia-(?!ml-py)|rocm")
IS_TORCH = re.compile(r"torch(?![\w.-])")
IMPORTS_TORCH = re.compile(rb"^\s*(import|from) torch\b", re.MULTILINE)


@dataclass
class Layers:
    """`packages` is all that lies below the next layer. `python` is the cell's own, where this host can run it."""

    uv: Uv
    held: contextlib.ExitStack
    python_version: str
    python: str | None
    packages: dict[str, str]
    pinned: Sequence[str]
    uv_options: Sequence[str] = ()
    site_folders: list[Path] = field(default_factory=list)  # topmost first

    def add_requirements(self, requirements: Sequence[str]) -> None:
        if requirements:
            self._push(self.build(requirements))

    def add_projects(self, projects: Sequence[LocalProject], say: Callable[[str], None]) -> None:
        """Their dependencies get a layer of their own, which outlasts edits to the sources."""
        if not projects:
            return
        wheels = [self._wheel(project, say) for project in projects]
        metadata = [_metadata(wheel) for wheel in wheels]
        requirements = [
            f"{name}{one.extras} @ {wheel.as_uri()}"
            for (name, _), one, wheel in zip(metadata, projects, wheels, strict=True)
        ]

        def build_dependencies(draft: Path) -> None:
            self._install(draft, requirements, ", ".join(name for name, _ in metadata))
            self.uv.run("set the project aside", "pip", "uninstall", "--python", draft, *(name for name, _ in metadata))

        def build_projects(draft: Path) -> None:
            self.uv.make_environment(self._host_python(), draft)
            self.uv.install("install the project", draft, requirements, "--no-deps", "--compile-bytecode")

        self._push(self._hold("dependencies", [metadata, [one.extras for one in projects]], build_dependencies))
        self._push(self._hold("project", [one.digest for one in projects], build_projects))

    def build(self, requirements: Sequence[str]) -> Path:
        """A layer that meets `requirements`, without making it part of the cell."""
        return self._hold(
            "layer", sorted(requirements), lambda draft: self._install(draft, requirements, ", ".join(requirements))
        )

    def _push(self, layer: Path) -> None:
        self.site_folders.insert(0, site_folder(layer))
        self.packages = {**self.packages, **installed_in(layer)}

    def _hold(self, label: str, content: object, build: Callable[[Path], None]) -> Path:
        key = key_of(label, content, self.python_version, self.packages, list(self.pinned), self.uv.index_identity)
        return self.held.enter_context(self.uv.cache.use(key, build))

    def _host_python(self) -> str:
        return self.python or find_python(self.python_version, self.uv)

    def _install(self, draft: Path, requirements: Sequence[str], what: str) -> None:
        """Empty stand-ins for the packages below make uv resolve against those, and install only what is missing."""
        self.uv.make_environment(self._host_python(), draft)
        stand_ins = [_stand_in(site_folder(draft), name, version) for name, version in self.packages.items()]
        fixed = {
            name: version for name, version in self.packages.items() if PART_OF_TORCH.match(name) or name in self.pinned
        }
        pins = [f"{name}=={version}" for name, version in fixed.items()]
        if "numpy" not in fixed and fixed.get("torch") and self.packages.get("numpy", "").startswith("1."):
            pins.append("numpy<2")  # a torch that came with numpy 1 may not work with 2
        doing = f"install {what}" + (f" beside torch {fixed['torch']}" if "torch" in fixed else "")
        self.uv.install(doing, draft, requirements, "--compile-bytecode", *self.uv_options, constraints=pins)
        for stand_in in stand_ins:
            if (stand_in / "STAND_IN").exists():
                shutil.rmtree(stand_in)
        if "torch" in fixed and "torch" in installed_in(draft):
            raise CellError(f"could not {doing}: it would replace the cell's torch")

    def _wheel(self, project: LocalProject, say: Callable[[str], None]) -> Path:
        if project.path.suffix == ".whl":
            return project.path

        def build(draft: Path) -> None:
            say(f"building {project.path.name}")
            source = project.path
            if source.is_dir():
                source = draft / "source" / source.name
                project.copy_to(source)
            python, options, environ = self._build_setting(source)
            arguments: list[str | Path] = ["build", "--wheel", "--python", python, *options, "--out-dir", draft, source]
            self.uv.run(f"build {project.path.name}", *arguments, environ=environ)
            shutil.rmtree(draft / "source", ignore_errors=True)

        return next(self._hold("wheel", project.digest, build).glob("*.whl"))

    def _build_setting(self, source: Path) -> tuple[str, list[str], dict[str, str]]:
        """An extension must be compiled against the cell's own torch, not one that an isolated build would fetch."""
        requires, setup = _build_requirements(source), source / "setup.py"
        if not any(map(IS_TORCH.match, requires)) and not (
            setup.is_file() and IMPORTS_TORCH.search(setup.read_bytes())
        ):
            return self._host_python(), [], {}
        if self.python is None:
            raise CellError(f"{source.name} is compiled against torch, which is inside the image: install it there")
        tools = self.build([one for one in requires if not IS_TORCH.match(one)] or ["setuptools"])
        path = ":".join(map(str, [site_folder(tools), *self.site_folders]))
        return self.python, ["--no-build-isolation"], {"PYTHONPATH": path}


def _build_requirements(source: Path) -> list[str]:
    try:
        return list(tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["build-system"]["requires"])
    except (OSError, ValueError, KeyError):
        return ["setuptools", "wheel"]


def _metadata(wheel: Path) -> tuple[str, list[str]]:
    try:
        with zipfile.ZipFile(wheel) as archive:
            file = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            metadata = email.message_from_bytes(archive.read(file))
    except (zipfile.BadZipFile, StopIteration) as error:
        raise CellError(f"{wheel.name} is not a wheel") from error
    return metadata["Name"], metadata.get_all("Requires-Dist", [])


def _stand_in(site: Path, name: str, version: str) -> Path:
    info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n", encoding="utf-8")
    (info / "STAND_IN").touch()
    (info / "RECORD").write_text("".join(f"{info.name}/{file},,\n" for file in ("METADATA", "STAND_IN", "RECORD")))
    return info
