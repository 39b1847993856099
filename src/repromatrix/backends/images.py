"""Container images: the small base for each Python minor, and those that cells name."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from repromatrix.bundled import bundled_root
from repromatrix.envs.cache import key_of
from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import expand_variables
from repromatrix.util.commands import run_tethered
from repromatrix.util.versions import minor_of

if TYPE_CHECKING:
    from docker import DockerClient

DEBIAN_SUITES = {"3.9": "bullseye", "3.11": "bookworm", "3.13": "trixie"}
BUILD_AXES = ("torch", "python", "cuda", "rocm", "driver", "gpus", "gpu")
UNNEEDED = ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*")
WITH_DEBIAN = f"With mmdebstrap, it is built with no registry for Python {', '.join(DEBIAN_SUITES)}"


def base_tag(minor: str) -> str:
    return f"repromatrix-base:py{minor}"


def whole_minor(python: str) -> str:
    """Refuses a patch release, since each base image holds whichever one it was built with."""
    if python != minor_of(python):
        raise CellUnavailable(f"the base images offer Python {minor_of(python)}, not {python} exactly")
    return python


def named_by(cell: Cell) -> str:
    return expand_variables(cell.declared["image"], os.environ)


def is_dockerfile(image: str, root: Path) -> bool:
    return bool(re.search(r"(Docker|Container)file[^/:]*$|\.dockerfile$", image)) or (root / image).is_file()


def is_for_apptainer(image: str) -> bool:
    return image.endswith(".sif") or "://" in image


def dockerfile_of(name: str, root: Path) -> Path:
    own = root / "images" / f"{name}.Dockerfile"
    return own if own.is_file() else bundled_root() / "images" / own.name


def can_bootstrap(minor: str) -> bool:
    return minor in DEBIAN_SUITES and shutil.which("mmdebstrap") is not None


def bootstrap(minor: str, archive: Path, cancelled: threading.Event) -> None:
    """Writes the base image's files as a tar archive, from Debian's packages."""
    options = ["--variant=apt", "--include=python3,libgomp1,ca-certificates", "--mode=unshare"]
    options += [f"--dpkgopt=path-exclude={pattern}" for pattern in UNNEEDED]
    done = run_tethered(["mmdebstrap", *options, DEBIAN_SUITES[minor], archive], cancelled)
    if done.returncode:
        cause = next((line for line in done.stderr.splitlines() if line.startswith("E:")), "see its log")
        raise CellError(f"mmdebstrap could not build the base image: {cause}", done.stderr)


def build_arguments(cell: Cell) -> dict[str, str]:
    axes = {axis: value for axis, value in cell.declared.items() if axis in BUILD_AXES or axis.startswith("packages.")}
    return {re.sub(r"\W", "_", axis).upper(): value for axis, value in axes.items()}


class Images:
    """Methods return an image's id, so that a tag that moves during a run changes nothing."""

    def __init__(self, client: DockerClient, root: Path, may_pull: bool, cancelled: threading.Event) -> None:
        self._client = client
        self._root = root
        self._may_pull = may_pull
        self._cancelled = cancelled

    def find(self, tag: str) -> str | None:
        from docker.errors import ImageNotFound

        try:
            return str(self._client.images.get(tag).id)
        except ImageNotFound:
            return None

    def dockerfile(self, name: str) -> Path:
        return dockerfile_of(name, self._root)

    def build_base(self, minor: str, say: Callable[[str], None], *, from_debian: bool) -> str:
        try:
            return self.build(self.dockerfile("base"), {"PYTHON": minor}, base_tag(minor), say)
        except (CellError, CellUnavailable) as error:
            if from_debian and can_bootstrap(minor):
                say(f"building {base_tag(minor)} from Debian's packages, because {error}")
                return self._bootstrap(minor)
            with_debian = (
                f"With mmdebstrap, `nox -s images` builds it with no registry for Python {', '.join(DEBIAN_SUITES)}"
            )
            raise CellUnavailable(f"there is no image {base_tag(minor)}: {error}. {with_debian}") from error

    def obstacle(self, image: str, arguments: Mapping[str, str]) -> str | None:
        if is_for_apptainer(image):
            return f"{image} is an image for Apptainer, and the backend is docker"
        if not is_dockerfile(image, self._root):
            return self._why_absent([image])
        if not (self._root / image).is_file():
            return f"there is no file {image}"
        return self._why_absent(parents_of(self._root / image, arguments))

    def for_cell(self, image: str, arguments: Mapping[str, str], say: Callable[[str], None]) -> str:
        from docker.errors import APIError

        if is_dockerfile(image, self._root):
            tag = f"repromatrix-cell:{key_of('build', str(self._root / image), arguments)}"
            return self.build(self._root / image, arguments, tag, say)
        if self.find(image) is None and self._may_pull:
            say(f"pulling {image}")
            try:
                self._client.images.pull(image)
            except APIError as error:
                raise CellError(f"could not pull {image}: {error.explanation}") from error
        return self._id(image)

    def build(self, dockerfile: Path, arguments: Mapping[str, str], tag: str, say: Callable[[str], None]) -> str:
        absent = self._why_absent(parents_of(dockerfile, arguments))
        if absent:
            raise CellUnavailable(absent)
        say(f"building {dockerfile.name}")
        # The host's network: behind a proxy or a VPN, the bridge often reaches nothing.
        steps = self._client.api.build(
            str(dockerfile.parent),
            tag,
            dockerfile=dockerfile.name,
            buildargs=dict(arguments),
            network_mode="host",
            rm=True,
            forcerm=True,
            decode=True,
        )
        log = []
        for step in steps:
            if self._cancelled.is_set():
                raise Cancelled
            log.append(step.get("stream", ""))
            if "error" in step:
                raise CellError(f"could not build {dockerfile.name}: {step['error'].strip()}", "".join(log))
        return self._id(tag)

    def _bootstrap(self, minor: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "base.tar")
            bootstrap(minor, archive, self._cancelled)
            repository, tag = base_tag(minor).split(":")
            self._client.api.import_image_from_file(str(archive), repository, tag)
        return self._id(base_tag(minor))

    def _id(self, tag: str) -> str:
        found = self.find(tag)
        if found is None:
            raise CellError(f"the engine has no image {tag}")
        return found

    def _why_absent(self, tags: list[str]) -> str | None:
        absent = [] if self._may_pull else [tag for tag in tags if self.find(tag) is None]
        return f"the engine lacks {absent[0]}, and `pull` is never" if absent else None


def parents_of(dockerfile: Path, arguments: Mapping[str, str]) -> list[str]:
    """The images that a build would pull."""
    values: dict[str, str] = {}
    parents, stages = [], {"scratch"}

    def expand(text: str) -> str:
        return re.sub(
            r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)", lambda use: values.get(use[1] or use[3]) or use[2] or "", text
        )

    for line in dockerfile.read_text("utf-8-sig", "replace").splitlines():
        if argument := re.match(r"(?i)\s*ARG\s+(\w+)(?:=(\S*))?", line):
            values.setdefault(argument[1], arguments.get(argument[1], expand((argument[2] or "").strip("\"'"))))
        elif start := re.match(r"(?i)\s*FROM\s+(?:--\S+\s+)*(\S+)(?:\s+AS\s+(\S+))?", line):
            if expand(start[1]) not in stages:
                parents.append(expand(start[1]))
            stages.add(start[2])
    return parents
