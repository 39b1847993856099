"""Debian's ROCm, unpacked into a folder that serves as a machine's root. Nothing is installed on this machine."""

import shutil
from typing import NamedTuple

from support.debian import Apt

SYSTEM = ("base-files", "bubblewrap", "coreutils", "dash", "libc-bin", "python3", "rocminfo")
FOR_THE_DRIVER = ("gcc", "libc6-dev", "libhsa-runtime-dev")
EMPTY_FOLDERS = ("usr/local", "usr/lib/python3/dist-packages")  # that the packages' scripts would have made


class Release(NamedTuple):
    rocm: str
    rocblas: str
    package: str
    suites: tuple[str, ...]  # the first has ROCm, and the others what it depends on


RELEASES = [
    Release(rocm="6.4", rocblas="4.4", package="librocblas4", suites=("forky",)),
    Release(rocm="7.2", rocblas="5.2", package="librocblas5", suites=("experimental", "sid")),
]


def unpacked(release, cache):
    """Return the root of a system that has this release. It is downloaded once."""
    root = cache / release.rocm
    if root.exists():
        return root
    draft = cache / f"{release.rocm}-draft"
    shutil.rmtree(draft, ignore_errors=True)
    apt = Apt(draft / "apt", release.suites)
    apt.download_with_dependencies(release.package, *SYSTEM, *FOR_THE_DRIVER)
    apt.unpack(draft / "root")
    for folder in EMPTY_FOLDERS:
        (draft / "root" / folder).mkdir(parents=True, exist_ok=True)
    (draft / "root").rename(root)
    shutil.rmtree(draft)
    return root
