"""Debian's ROCm, unpacked into a folder that serves as a machine's root. Nothing is installed on this machine."""

import shutil
import subprocess
from typing import NamedTuple

from support.real_parts import missing, program

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
SYSTEM = ("base-files", "bubblewrap", "coreutils", "dash", "libc-bin", "python3", "rocminfo")
FOR_THE_DRIVER = ("gcc", "libc6-dev", "libhsa-runtime-dev")
EMPTY_FOLDERS = ("usr/local", "usr/lib/python3/dist-packages")  # that the packages' scripts would have made

# apt reads this after the machine's own settings, so it keeps their proxy. Their hooks are for the machine's own lists.
APT_SETTINGS = """\
Dir::Etc::SourceList "{folder}/sources.list";
Dir::Etc::SourceParts "{folder}/sources.list.d";
Dir::State "{folder}";
Dir::State::status "{folder}/status";
Dir::Cache "{folder}";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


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
    for package in _download(release, draft / "apt"):
        subprocess.run([program("dpkg-deb"), "--extract", package, draft / "root"], check=True)
    for folder in EMPTY_FOLDERS:
        (draft / "root" / folder).mkdir(parents=True, exist_ok=True)
    (draft / "root").rename(root)
    shutil.rmtree(draft)
    return root


def _download(release, folder):
    """Return the files of the packages and of all that they depend on."""
    for name in ("archives/partial", "lists/partial", "sources.list.d"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()  # nothing counts as installed
    (folder / "apt.conf").write_text(APT_SETTINGS.format(folder=folder))
    mirror = _own_mirror()
    sources = [f"deb [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in release.suites]
    (folder / "sources.list").write_text("".join(sources))

    _apt(folder, "update", "--error-on=any")
    options = ["--download-only", "--yes", "--no-install-recommends", "--target-release", release.suites[0]]
    _apt(folder, "install", *options, release.package, *SYSTEM, *FOR_THE_DRIVER)
    return sorted(folder.glob("archives/*.deb"))


def _own_mirror():
    """Return the address from which this machine gets Debian."""
    command = [program("apt-get"), "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.run(command, capture_output=True, text=True).stdout.split()
    if not mirrors:
        missing("apt knows no mirror of Debian: run `apt-get update` on a Debian machine")
    return mirrors[0]


def _apt(folder, *arguments):
    command = [program("apt-get"), "--config-file", folder / "apt.conf", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        missing(f"Debian's ROCm cannot be downloaded: {done.stderr}")
