"""Container images, for any backend: the small base image for each Python minor, and those that cells name."""

from __future__ import annotations

import os
import re
import shutil
import threading
from pathlib import Path

from repromatrix.backends.heartbeat import heartbeat
from repromatrix.backends.protocol import Say
from repromatrix.bundled import bundled_root
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.axes import axis_for
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import expand_variables
from repromatrix.util.commands import run_tethered
from repromatrix.util.versions import minor_of

DEBIAN_SUITES = {"3.9": "bullseye", "3.11": "bookworm", "3.13": "trixie"}  # by the Python minor that each ships
DEBIAN_PYTHONS = ", ".join(DEBIAN_SUITES)

BASE_EDITION = "2"  # raise it when the base image gains something, so that those already built are built again
# Python 3.13 comes only with Debian 13, whose glibc would refuse the libraries of older ROCm wheels without this.
BOOTSTRAPPED_VARIABLES = {"GLIBC_TUNABLES": "glibc.rtld.execstack=2"}

# What images/base.Dockerfile ends up with. torch.compile needs the compiler and the headers.
_BASE_PACKAGES = ("python3", "libpython3-dev", "g++", "libgomp1", "ca-certificates")
_UNNEEDED_FILES = ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*")
_DOCKERFILE_NAME = re.compile(r"(Docker|Container)file[^/:]*$|\.dockerfile$")  # Dockerfile.cuda, but not Dockerfile:1
_NOT_A_WORD_CHARACTER = re.compile(r"\W")


def base_tag(minor: str) -> str:
    return f"repromatrix-base:py{minor}"


def ready_made_base(minor: str) -> str:
    """Return a public image that has all that the base image has, for a host that can pull but not build."""
    return f"python:{minor}-bookworm"


def require_minor(python_version: str) -> None:
    """Refuse a patch release, since each base image holds whichever one it was built with."""
    minor = minor_of(python_version)
    if python_version != minor:
        raise CellUnavailable(f"the base images offer Python {minor}, not {python_version} exactly")


def named_by(cell: Cell) -> str:
    """Return the cell's `image`, with its variables expanded."""
    return expand_variables(cell.declared["image"], os.environ)


def build_arguments(cell: Cell) -> dict[str, str]:
    """Return the cell's axes as a Dockerfile sees them: `packages.flash-attn` becomes PACKAGES_FLASH_ATTN."""
    arguments = {}
    for axis, value in cell.declared.items():
        if axis_for(axis).is_build_argument:
            name = _NOT_A_WORD_CHARACTER.sub("_", axis).upper()
            arguments[name] = value
    return arguments


def is_dockerfile(image: str, root: Path) -> bool:
    """Whether `image` names a file to build, which may be missing, and not a tag."""
    return bool(_DOCKERFILE_NAME.search(image)) or (root / image).is_file()


def is_url(image: str) -> bool:
    """Whether `image` is an address such as docker://ubuntu or oras://host/image."""
    return "://" in image


def is_sif_file(image: str) -> bool:
    return image.endswith(".sif") and not is_url(image)


def is_for_apptainer(image: str) -> bool:
    return is_sif_file(image) or is_url(image)


def dockerfile_of(name: str, root: Path) -> Path:
    """Return the project's own Dockerfile for the base, cuda or rocm image, or else the bundled one."""
    relative_path = Path("images", f"{name}.Dockerfile")
    if (root / relative_path).is_file():
        return root / relative_path
    return bundled_root() / relative_path


def can_bootstrap(minor: str) -> bool:
    return minor in DEBIAN_SUITES and shutil.which("mmdebstrap") is not None


def bootstrap(minor: str, archive: Path, say: Say, cancelled: threading.Event) -> None:
    """Write the base image's files as a tar archive, from Debian's packages. This needs no registry."""
    options = ["--variant=apt", f"--include={','.join(_BASE_PACKAGES)}", "--mode=unshare"]
    for pattern in _UNNEEDED_FILES:
        options.append(f"--dpkgopt=path-exclude={pattern}")
    with heartbeat(say, f"building {base_tag(minor)}"):
        done = run_tethered(["mmdebstrap", *options, DEBIAN_SUITES[minor], archive], cancelled)
    if done.returncode:
        raise CellError(f"mmdebstrap could not build the base image: {_first_error(done.stderr)}", done.stderr)


def _first_error(mmdebstrap_log: str) -> str:
    for line in mmdebstrap_log.splitlines():
        if line.startswith("E:"):
            return line
    return "see its log"
