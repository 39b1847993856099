"""Finding, pulling and building images in Docker."""

from __future__ import annotations

import contextlib
import logging
import tempfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from repromatrix.backends import AUTO, images
from repromatrix.backends.docker.daemon import Daemon, docker_errors
from repromatrix.backends.docker.images.build import build
from repromatrix.backends.docker.images.pull import pull
from repromatrix.backends.docker.images.request import BuildRequest
from repromatrix.backends.dockerfile import read_dockerfile
from repromatrix.backends.protocol import BackendContext, Say
from repromatrix.envs.cache import key_of
from repromatrix.errors import BackendFailed, Cancelled, CellError, CellUnavailable
from repromatrix.matrix.settings import Pull

log = logging.getLogger(__name__)

_EDITION_LABEL = "repromatrix.base-edition"
BASE_LABELS = {_EDITION_LABEL: images.BASE_EDITION}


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
        self._bases: dict[str, str | CellUnavailable | CellError] = {}  # by Python minor: an id, or why there is none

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
        self._obtain(image, say)
        return self._id_of(image)

    def has_base(self, minor: str) -> bool:
        if not self._daemon.answers():
            return False
        with contextlib.suppress(BackendFailed), docker_errors("look for the image"):
            return self._find(images.base_tag(minor)) is not None
        return False

    def base(self, minor: str, say: Say) -> str:
        """Return the base image for a Python minor, building it if it is absent or outdated. That is tried once."""
        with self._base_lock:
            if minor not in self._bases:
                try:
                    self._bases[minor] = self._find_or_build_base(minor, say)
                except (CellUnavailable, CellError) as error:
                    self._bases[minor] = error
            base = self._bases[minor]
        if isinstance(base, Exception):
            raise base
        return base

    def _find_or_build_base(self, minor: str, say: Say) -> str:
        tag = images.base_tag(minor)
        image_id = self._find(tag)
        if image_id is not None and self._is_current_base(image_id):
            return image_id
        try:
            return self.build_base(minor, say, may_bootstrap=self._may_bootstrap)
        except (CellUnavailable, CellError) as error:
            if image_id is None:
                raise
            log.debug("%s could not be built again: %s", tag, error)
            say(f"{tag} is outdated, and may lack the compiler that torch.compile needs. `nox -s images` renews it")
            return image_id

    def _is_current_base(self, image_id: str) -> bool:
        labels = self._daemon.client.images.get(image_id).labels
        return bool(labels.get(_EDITION_LABEL) == images.BASE_EDITION)

    def build_base(self, minor: str, say: Say, *, may_bootstrap: bool) -> str:
        """Build the base image from its Dockerfile or, failing that, from Debian's packages."""
        tag = images.base_tag(minor)
        dockerfile = images.dockerfile_of("base", self._root)
        try:
            return self.build(dockerfile, {"PYTHON": minor}, tag, say, BASE_LABELS)
        except (CellError, CellUnavailable) as error:
            if may_bootstrap and images.can_bootstrap(minor):
                say(f"building {tag} from Debian's packages, because {error}")
                return self._bootstrap(minor, say)
            advice = f"With mmdebstrap, `nox -s images` builds it with no registry for Python {images.DEBIAN_PYTHONS}"
            raise CellUnavailable(f"there is no image {tag}: {error}. {advice}") from error

    def build(
        self, path: Path, arguments: Mapping[str, str], tag: str, say: Say, labels: Mapping[str, str] | None = None
    ) -> str:
        dockerfile = read_dockerfile(path, arguments)
        if obstacle := self._why_unobtainable(dockerfile.parents):
            raise CellUnavailable(obstacle)
        for parent in dockerfile.parents:
            if "$" not in parent:  # such a name is left to BuildKit
                self._obtain(parent, say)
        has_frontend = dockerfile.frontend is not None and self._obtain_frontend(dockerfile.frontend, say)
        log.debug("%s is built from %s, with the arguments %s", tag, path, list(arguments))
        request = BuildRequest(path, dockerfile, tag, arguments, labels or {}, has_frontend)
        build(self._daemon, request, say, self._cancelled)
        return self._id_of(tag)

    def _obtain_frontend(self, frontend: str, say: Say) -> bool:
        """Return whether the engine has, or could pull, the image of a `# syntax=` line. Few Dockerfiles need it."""
        obstacle = self._why_unobtainable([frontend])
        if obstacle is None:
            try:
                self._obtain(frontend, say)
            except CellError as error:
                obstacle = str(error)
        if obstacle:
            say(f"ignoring the `# syntax` line, because {obstacle}")
        return obstacle is None

    def export(self, image_id: str, archive: Path) -> None:
        """Write an image to a file, as `docker save` does."""
        log.debug("exporting %s to %s", image_id, archive)
        with archive.open("wb") as file:
            for chunk in self._daemon.client.api.get_image(image_id):
                if self._cancelled.is_set():
                    raise Cancelled
                file.write(chunk)

    def _obtain(self, image: str, say: Say) -> None:
        if self._may_pull and self._find(image) is None:
            pull(self._daemon.client.api, image, say, self._cancelled)

    def _bootstrap(self, minor: str, say: Say) -> str:
        full_tag = images.base_tag(minor)
        repository, tag = full_tag.split(":")
        changes = [f"LABEL {name}={value}" for name, value in BASE_LABELS.items()]
        changes += [f"ENV {name}={value}" for name, value in images.BOOTSTRAPPED_VARIABLES.items()]
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "base.tar")
            images.bootstrap(minor, archive, say, self._cancelled)
            log.debug("importing %s as %s", archive, full_tag)
            self._daemon.client.api.import_image_from_file(str(archive), repository, tag, changes)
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
