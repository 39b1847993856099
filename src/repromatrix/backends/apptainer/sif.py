"""SIF files in the cache: made from the Docker engine's images where there is one, else pulled or bootstrapped."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import platform
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from repromatrix.backends import images
from repromatrix.backends.docker.backend import DockerBackend, engine_errors
from repromatrix.envs.cache import Cache, key_of
from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.matrix.settings import Settings
from repromatrix.util.commands import run_tethered
from repromatrix.util.files import remove_tree, write_atomically

Say = Callable[[str], None]
Fetch = Callable[[Path], str]  # given a scratch folder, returns a source for `apptainer build`
SIF_MAGIC_AT = 32
SIF_HEADER_BYTES = 32768  # holds an id that no other build has


@dataclass(frozen=True)
class Sif:
    path: Path
    digest: str  # Docker's id if it was made from Docker's image


def program() -> str:
    found = shutil.which("apptainer")
    if found is None:
        raise CellUnavailable("Apptainer is not installed")
    return found


def search_path() -> str:
    """conda's Apptainer looks on PATH for the tools that lie beside it."""
    return f"{os.environ.get('PATH', os.defpath)}:{Path(program()).resolve().parent}"


class Sifs:
    """What a name came to is remembered, so a compute node needs neither Docker nor a network."""

    def __init__(self, settings: Settings, root: Path, cache: Cache, docker: DockerBackend) -> None:
        self.trusts_cache = False  # no engine is asked whether a remembered image is still the newest
        self._may_pull = settings.pull != "never"
        self._root = root
        self._cache = cache
        self._docker = docker

    def has_base(self, minor: str) -> bool:
        return self._recall(self._base_request(minor)) is not None or self._engine_has(images.base_tag(minor))

    def base(self, minor: str, held: contextlib.ExitStack, say: Say) -> Sif:
        request, tag = self._base_request(minor), images.base_tag(minor)
        if not self._engine_has(tag) and (recalled := self._hold_recalled(request, held)):
            return recalled
        if self._engine_answers():
            return self._from_engine(request, lambda: self._docker.base(minor, say), held, say)
        dockerfile = images.dockerfile_of("base", self._root)
        try:
            return self._pulled(request, self._address(str(dockerfile), {"PYTHON": minor}), held, say)
        except (CellUnavailable, CellError) as error:
            if not images.can_bootstrap(minor):
                raise CellUnavailable(f"there is no image {tag}: {error}. {images.WITH_DEBIAN}") from error
            say(f"building {tag} from Debian's packages, because {error}")
        return self._made(request, None, lambda scratch: self._bootstrap(minor, scratch), held, say)

    def obstacle(self, image: str, arguments: Mapping[str, str]) -> str | None:
        if image.endswith(".sif") and "://" not in image:
            return None if self._file(image).is_file() else f"there is no file {image}"
        if self._recall(self._request(image, arguments)) or self._engine_offers(image, arguments):
            return None
        try:
            self._address(image, arguments)
        except CellUnavailable as error:
            return str(error)
        return None

    def for_cell(self, image: str, arguments: Mapping[str, str], held: contextlib.ExitStack, say: Say) -> Sif:
        if image.endswith(".sif") and "://" not in image:
            return Sif(self._file(image), _digest_of(self._file(image)))
        request = self._request(image, arguments)
        if self.trusts_cache and (recalled := self._hold_recalled(request, held)):
            return recalled
        if self._engine_offers(image, arguments):
            return self._from_engine(request, lambda: self._docker.images().for_cell(image, arguments, say), held, say)
        return self._hold_recalled(request, held) or self._pulled(request, self._address(image, arguments), held, say)

    def _file(self, image: str) -> Path:
        return self._root / Path(image).expanduser()

    def _engine_answers(self) -> bool:
        with contextlib.suppress(CellUnavailable):
            return bool(self._docker.engine())
        return False

    def _engine_has(self, tag: str) -> bool:
        with contextlib.suppress(OSError):
            return not self.trusts_cache and self._engine_answers() and self._docker.images().find(tag) is not None
        return False

    def _engine_offers(self, image: str, arguments: Mapping[str, str]) -> bool:
        if images.is_for_apptainer(image) or not self._engine_answers():
            return False
        with engine_errors("look for the image"):
            return self._docker.images().obstacle(image, arguments) is None

    def _address(self, image: str, arguments: Mapping[str, str]) -> str:
        """Where Apptainer can get the image by itself."""
        if "://" not in image and images.is_dockerfile(image, self._root):
            dockerfile = self._root / image
            if not dockerfile.is_file():
                raise CellUnavailable(f"there is no file {image}")
            parents = images.parents_of(dockerfile, arguments)
            steps = re.findall(r"(?m)^\s*([A-Za-z]+)\b", dockerfile.read_text("utf-8-sig", "replace").upper())
            if len(parents) != 1 or set(steps) - {"ARG", "FROM"}:
                unbuilt = self._engine_answers() and self._docker.images().obstacle(image, arguments)
                raise CellUnavailable(
                    unbuilt or f"building {dockerfile.name} needs a Docker engine. Build it elsewhere, and name a .sif"
                )
            image = parents[0]
        if not self._may_pull:
            raise CellUnavailable(f"this host lacks {image}, and `pull` is never")
        return image if "://" in image else f"docker://{image}"

    def _pulled(self, request: str, address: str, held: contextlib.ExitStack, say: Say) -> Sif:
        def fetch(_: Path) -> str:
            say(f"pulling {address}")
            return address

        return self._made(request, None, fetch, held, say)

    def _from_engine(self, request: str, find: Callable[[], str], held: contextlib.ExitStack, say: Say) -> Sif:
        with engine_errors("prepare the image"):
            image_id = find()

        def fetch(scratch: Path) -> str:
            with engine_errors("export the image"), (scratch / "image.tar").open("wb") as archive:
                for chunk in self._docker.engine().client.api.get_image(image_id):
                    if self._cache.cancelled.is_set():
                        raise Cancelled
                    archive.write(chunk)
            return "docker-archive:image.tar"

        return self._made(request, image_id, fetch, held, say)

    def _bootstrap(self, minor: str, scratch: Path) -> str:
        images.bootstrap(minor, scratch / "base.tar", self._cache.cancelled)
        (scratch / "base").mkdir()
        # Only root may make device files, and Apptainer brings its own.
        done = run_tethered(
            ["tar", "--exclude=./dev/*", "-xf", "base.tar", "-C", "base"], self._cache.cancelled, cwd=scratch
        )
        if done.returncode:
            raise CellError("could not unpack the base image", done.stderr)
        return "base"

    def _made(self, request: str, image_id: str | None, fetch: Fetch, held: contextlib.ExitStack, say: Say) -> Sif:
        def build(draft: Path) -> None:
            scratch = draft / "scratch"
            scratch.mkdir()
            source = fetch(scratch)
            say("making a SIF file of the image")
            environ = {"APPTAINER_TMPDIR": str(scratch), **os.environ, "PATH": search_path()}
            command: list[str | Path] = [program(), "build", "--disable-cache"]
            if "--mksquashfs-args" in run_tethered([*command, "--help"], self._cache.cancelled, environ=environ).stdout:
                command.append("--mksquashfs-args=-Xcompression-level 1")  # compressing is most of a build's time
            command += [draft / "image.sif", source]
            done = run_tethered(command, self._cache.cancelled, environ=environ, cwd=scratch)
            if done.returncode:
                cause = " ".join(done.stderr.rpartition("FATAL:")[2].split())[-400:]
                raise CellError(f"Apptainer could not make the image: {cause}", done.stderr)
            (draft / "digest").write_text(image_id or _digest_of(draft / "image.sif"), encoding="utf-8")
            remove_tree(scratch)

        key = key_of("image", image_id or request)
        sif = _in_entry(held.enter_context(self._cache.use(key, build)))
        if self._recall(request) != key:
            write_atomically(self._choice_file(request), json.dumps({"entry": key}))
        return sif

    def _hold_recalled(self, request: str, held: contextlib.ExitStack) -> Sif | None:
        def evicted(_: Path) -> None:
            raise FileNotFoundError

        key = self._recall(request)
        with contextlib.suppress(FileNotFoundError):
            return _in_entry(held.enter_context(self._cache.use(key, evicted))) if key else None
        return None

    def _recall(self, request: str) -> str | None:
        try:
            key = str(json.loads(self._choice_file(request).read_bytes())["entry"])
        except (OSError, ValueError):
            return None
        return key if self._cache.has(key) else None

    def _choice_file(self, request: str) -> Path:
        return self._cache.root / "choices" / f"{request}.json"

    def _base_request(self, minor: str) -> str:
        return key_of("image", images.base_tag(minor), platform.machine())

    def _request(self, image: str, arguments: Mapping[str, str]) -> str:
        file = self._root / image
        recipe = [file.read_text("utf-8", "replace"), dict(arguments)] if file.is_file() else None
        return key_of("image", str(file) if recipe else image, recipe, platform.machine())


def _in_entry(entry: Path) -> Sif:
    return Sif(entry / "image.sif", (entry / "digest").read_text(encoding="utf-8"))


def _digest_of(sif: Path) -> str:
    with sif.open("rb") as file:
        header = file.read(SIF_HEADER_BYTES)
    if not header.startswith(b"SIF_MAGIC", SIF_MAGIC_AT):
        raise CellError(f"{sif.name} is not a SIF file")
    return f"sif:{hashlib.sha256(header).hexdigest()}"
