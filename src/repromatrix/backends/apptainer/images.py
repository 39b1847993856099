"""Where a cell's SIF file comes from: the user, Docker's image if there is a daemon, a registry, or Debian."""

from __future__ import annotations

import contextlib
import logging
import platform
import shlex
from collections.abc import Mapping
from pathlib import Path

from repromatrix.backends import images
from repromatrix.backends.apptainer.sif import Origin, Sif, SifCache
from repromatrix.backends.docker.daemon import Daemon, docker_errors
from repromatrix.backends.docker.images import DockerImages
from repromatrix.backends.dockerfile import read_dockerfile
from repromatrix.backends.protocol import BackendContext, Say
from repromatrix.envs.cache import key_of
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.settings import Pull
from repromatrix.util.commands import run_tethered

log = logging.getLogger(__name__)


class ApptainerImages:
    def __init__(self, context: BackendContext) -> None:
        self._root = context.root
        self._offline = context.offline
        self._may_pull = context.settings.pull != Pull.NEVER
        self._cancelled = context.cache.cancelled
        self._sifs = SifCache(context.cache)
        self._daemon = Daemon()
        self._docker_images = DockerImages(self._daemon, context)

    def has_base(self, minor: str) -> bool:
        return self._sifs.remembers(_base_request(minor)) or self._docker_has_base(minor)

    def base(self, minor: str, say: Say, held: contextlib.ExitStack) -> Sif:
        """Return the base image for a Python minor."""
        request = _base_request(minor)
        # Docker's image comes before a remembered file, since it may have been rebuilt.
        if not self._docker_has_base(minor) and (sif := self._sifs.recall(request, held)):
            return sif
        if not self._daemon.answers():
            return self._base_without_docker(minor, say, held)
        with docker_errors("prepare the image"):
            docker_id = self._docker_images.base(minor, say)
        return self._sifs.make(request, self._from_docker(docker_id), say, held)

    def obstacle(self, image: str, arguments: Mapping[str, str]) -> str | None:
        """Return why `for_cell` cannot offer the image."""
        if images.is_sif_file(image):
            if self._path_of(image).is_file():
                return None
            return f"there is no file {image}"
        if self._sifs.remembers(self._request(image, arguments)) or self._docker_offers(image, arguments):
            return None
        try:
            self._address_of(image, arguments)
        except CellUnavailable as error:
            return str(error)
        return None

    def for_cell(self, image: str, arguments: Mapping[str, str], say: Say, held: contextlib.ExitStack) -> Sif:
        """Return the image that a cell names."""
        if images.is_sif_file(image):
            return Sif.from_file(self._path_of(image))
        request = self._request(image, arguments)
        if self._offline and (sif := self._sifs.recall(request, held)):
            return sif
        if self._docker_offers(image, arguments):
            with docker_errors("prepare the image"):
                docker_id = self._docker_images.for_cell(image, arguments, say)
            return self._sifs.make(request, self._from_docker(docker_id), say, held)
        if sif := self._sifs.recall(request, held):
            return sif
        address = self._address_of(image, arguments)
        return self._sifs.make(request, _from_registry(address, say), say, held)

    def _base_without_docker(self, minor: str, say: Say, held: contextlib.ExitStack) -> Sif:
        """Pull an image that can serve as the base or, failing that, build it from Debian's packages."""
        request = _base_request(minor)
        tag = images.base_tag(minor)
        dockerfile = read_dockerfile(images.dockerfile_of("base", self._root), {"PYTHON": minor})
        image = dockerfile.parents[0] if dockerfile.is_alias else images.ready_made_base(minor)
        try:
            address = self._address_of(image, {})
            return self._sifs.make(request, _from_registry(address, say), say, held)
        except (CellUnavailable, CellError) as error:
            if not images.can_bootstrap(minor):
                advice = f"With mmdebstrap, it is built with no registry for Python {images.DEBIAN_PYTHONS}"
                raise CellUnavailable(f"there is no image {tag}: {error}. {advice}") from error
            say(f"building {tag} from Debian's packages, because {error}")
        return self._sifs.make(request, self._from_debian(minor, say), say, held)

    def _path_of(self, sif_file: str) -> Path:
        return self._root / Path(sif_file).expanduser()

    def _request(self, image: str, arguments: Mapping[str, str]) -> str:
        """Return the key by which the cache remembers an image. An edit to a Dockerfile changes it."""
        dockerfile = self._root / image
        if not dockerfile.is_file():
            return key_of("image", image, None, platform.machine())
        recipe = [dockerfile.read_text("utf-8", "replace"), dict(arguments)]
        return key_of("image", str(dockerfile), recipe, platform.machine())

    def _docker_has_base(self, minor: str) -> bool:
        return not self._offline and self._docker_images.has_base(minor)

    def _docker_offers(self, image: str, arguments: Mapping[str, str]) -> bool:
        if images.is_for_apptainer(image) or not self._daemon.answers():
            return False
        with docker_errors("look for the image"):
            return self._docker_images.obstacle(image, arguments) is None

    def _address_of(self, image: str, arguments: Mapping[str, str]) -> str:
        """Return where Apptainer can pull the image by itself, or raise CellUnavailable."""
        if not images.is_url(image) and images.is_dockerfile(image, self._root):
            image = self._aliased_by(image, arguments)
        if not self._may_pull:
            raise CellUnavailable(f"this host lacks {image}, and `pull` is never")
        if images.is_url(image):
            return image
        return f"docker://{image}"

    def _aliased_by(self, image: str, arguments: Mapping[str, str]) -> str:
        """Return the one image that a Dockerfile names. Raise CellUnavailable if it does more, as only Docker can."""
        path = self._root / image
        if not path.is_file():
            raise CellUnavailable(f"there is no file {image}")
        dockerfile = read_dockerfile(path, arguments)
        if dockerfile.is_alias:
            return dockerfile.parents[0]
        if self._daemon.answers() and (obstacle := self._docker_images.obstacle(image, arguments)):
            raise CellUnavailable(obstacle)
        raise CellUnavailable(f"building {path.name} needs a Docker engine. Build it elsewhere, and name a .sif")

    def _from_docker(self, docker_id: str) -> Origin:
        def export(workdir: Path) -> str:
            with docker_errors("export the image"):
                self._docker_images.export(docker_id, workdir / "image.tar")
            return "docker-archive:image.tar"

        log.debug("using a SIF file of Docker's image %s", docker_id)
        return Origin(export, docker_id)

    def _from_debian(self, minor: str, say: Say) -> Origin:
        def bootstrap(workdir: Path) -> str:
            images.bootstrap(minor, workdir / "base.tar", say, self._cancelled)
            (workdir / "base").mkdir()
            # Only root may make device files, and Apptainer brings its own.
            unpack = ["tar", "--exclude=./dev/*", "-xf", "base.tar", "-C", "base"]
            done = run_tethered(unpack, self._cancelled, cwd=workdir)
            if done.returncode:
                raise CellError("could not unpack the base image", done.stderr)
            _set_variables(workdir / "base", images.BOOTSTRAPPED_VARIABLES)
            return "base"

        return Origin(bootstrap)


def _set_variables(root: Path, variables: Mapping[str, str]) -> None:
    """Give a folder that is to become an image the variables that its containers start with."""
    script = root / ".singularity.d" / "env" / "91-environment.sh"
    script.parent.mkdir(parents=True)
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()]
    script.write_text("".join(lines), encoding="utf-8")


def _from_registry(address: str, say: Say) -> Origin:
    def announce(workdir: Path) -> str:
        say(f"pulling {address}")
        return address  # `apptainer build` does the pulling

    return Origin(announce)


def _base_request(minor: str) -> str:
    return key_of("image", images.base_tag(minor), images.BASE_EDITION, platform.machine())
