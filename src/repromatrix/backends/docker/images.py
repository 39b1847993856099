"""Finding, pulling and building images in Docker."""

from __future__ import annotations

import contextlib
import logging
import tempfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from repromatrix.backends import AUTO, images
from repromatrix.backends.docker.daemon import Daemon
from repromatrix.backends.dockerfile import read_dockerfile
from repromatrix.backends.protocol import BackendContext, Say
from repromatrix.envs.cache import key_of
from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.matrix.settings import Pull

log = logging.getLogger(__name__)


class DockerImages:
    """Its methods return an image's id, so that a tag that moves during a run changes nothing."""

    def __init__(self, daemon: Daemon, context: BackendContext) -> None:
        self._daemon = daemon
        self._root = context.root
        self._cancelled = context.cache.cancelled
        self._may_pull = context.settings.pull != Pull.NEVER
        # Bootstrapping takes minutes, so a run does it only when a container backend is asked for by name.
        self._may_bootstrap = context.settings.backend != AUTO
        self._base_lock = threading.Lock()
        self._failed_bases: dict[str, CellUnavailable | CellError] = {}  # by Python minor

    def obstacle(self, image: str, arguments: Mapping[str, str]) -> str | None:
        """Return why `for_cell` cannot offer the image."""
        if images.is_for_apptainer(image):
            return f"{image} is an image for Apptainer, and the backend is docker"
        if not images.is_dockerfile(image, self._root):
            return self._why_unobtainable([image])
        dockerfile = self._root / image
        if not dockerfile.is_file():
            return f"there is no file {image}"
        return self._why_unobtainable(read_dockerfile(dockerfile, arguments).parents)

    def for_cell(self, image: str, arguments: Mapping[str, str], say: Say) -> str:
        """Return the image that a cell names, building or pulling it as needed."""
        if images.is_dockerfile(image, self._root):
            dockerfile = self._root / image
            key = key_of("build", str(dockerfile), arguments)
            return self.build(dockerfile, arguments, f"repromatrix-cell:{key}", say)
        if self._find(image) is None and self._may_pull:
            self._pull(image, say)
        return self._id_of(image)

    def has_base(self, minor: str) -> bool:
        if not self._daemon.answers():
            return False
        with contextlib.suppress(OSError):  # the SDK's errors are OSErrors
            return self._find(images.base_tag(minor)) is not None
        return False

    def base(self, minor: str, say: Say) -> str:
        """Return the base image for a Python minor, building it if it is absent. A failed build is not repeated."""
        with self._base_lock:
            image_id = self._find(images.base_tag(minor))
            if image_id is not None:
                return image_id
            if minor in self._failed_bases:
                raise self._failed_bases[minor]
            try:
                return self.build_base(minor, say, may_bootstrap=self._may_bootstrap)
            except (CellUnavailable, CellError) as error:
                self._failed_bases[minor] = error
                raise

    def build_base(self, minor: str, say: Say, *, may_bootstrap: bool) -> str:
        """Build the base image from its Dockerfile or, failing that, from Debian's packages."""
        tag = images.base_tag(minor)
        dockerfile = images.dockerfile_of("base", self._root)
        try:
            return self.build(dockerfile, {"PYTHON": minor}, tag, say)
        except (CellError, CellUnavailable) as error:
            if may_bootstrap and images.can_bootstrap(minor):
                say(f"building {tag} from Debian's packages, because {error}")
                return self._bootstrap(minor)
            advice = f"With mmdebstrap, `nox -s images` builds it with no registry for Python {images.DEBIAN_PYTHONS}"
            raise CellUnavailable(f"there is no image {tag}: {error}. {advice}") from error

    def build(self, dockerfile: Path, arguments: Mapping[str, str], tag: str, say: Say) -> str:
        parents = read_dockerfile(dockerfile, arguments).parents
        if obstacle := self._why_unobtainable(parents):
            raise CellUnavailable(obstacle)
        say(f"building {dockerfile.name}")
        log.debug("building %s from %s, with the arguments %s", tag, dockerfile, list(arguments))
        events = self._daemon.client.api.build(
            path=str(dockerfile.parent),
            tag=tag,
            dockerfile=dockerfile.name,
            buildargs=dict(arguments),
            network_mode="host",  # behind a proxy or a VPN, the bridge often reaches nothing
            rm=True,
            forcerm=True,
            decode=True,
        )
        output = []
        for event in events:
            if self._cancelled.is_set():
                raise Cancelled
            output.append(event.get("stream", ""))
            if "error" in event:
                raise CellError(f"could not build {dockerfile.name}: {event['error'].strip()}", "".join(output))
        return self._id_of(tag)

    def export(self, image_id: str, archive: Path) -> None:
        """Write an image to a file, as `docker save` does."""
        log.debug("exporting %s to %s", image_id, archive)
        with archive.open("wb") as file:
            for chunk in self._daemon.client.api.get_image(image_id):
                if self._cancelled.is_set():
                    raise Cancelled
                file.write(chunk)

    def _pull(self, tag: str, say: Say) -> None:
        from docker.errors import APIError

        say(f"pulling {tag}")
        log.debug("pulling %s, which the engine lacks", tag)
        try:
            self._daemon.client.images.pull(tag)
        except APIError as error:
            raise CellError(f"could not pull {tag}: {error.explanation}") from error

    def _bootstrap(self, minor: str) -> str:
        full_tag = images.base_tag(minor)
        repository, tag = full_tag.split(":")
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "base.tar")
            images.bootstrap(minor, archive, self._cancelled)
            log.debug("importing %s as %s", archive, full_tag)
            self._daemon.client.api.import_image_from_file(str(archive), repository, tag)
        return self._id_of(full_tag)

    def _find(self, tag: str) -> str | None:
        from docker.errors import ImageNotFound

        try:
            return str(self._daemon.client.images.get(tag).id)
        except ImageNotFound:
            return None

    def _id_of(self, tag: str) -> str:
        image_id = self._find(tag)
        if image_id is None:
            raise CellError(f"the engine has no image {tag}")
        return image_id

    def _why_unobtainable(self, tags: Iterable[str]) -> str | None:
        if self._may_pull:
            return None
        for tag in tags:
            if self._find(tag) is None:
                return f"the engine lacks {tag}, and `pull` is never"
        return None
