"""Packages of other releases of Debian, unpacked into a folder. Nothing is installed on this machine."""

import subprocess

from support.real_parts import missing, program

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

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


class Apt:
    def __init__(self, folder, suites):
        """Packages come from the first suite, and what they depend on may come from the others."""
        self._folder = folder
        self._suite = suites[0]
        for name in ("archives/partial", "lists/partial", "sources.list.d"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()  # nothing counts as installed
        (folder / "apt.conf").write_text(APT_SETTINGS.format(folder=folder))
        mirror = _own_mirror()
        sources = [f"deb [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in suites]
        (folder / "sources.list").write_text("".join(sources))
        self._run("update", "--error-on=any")

    def download(self, *packages):
        self._run("download", *packages)

    def download_with_dependencies(self, *packages):
        options = ["--download-only", "--yes", "--no-install-recommends", "--target-release", self._suite]
        self._run("install", *options, *packages)

    def unpack(self, root):
        for package in sorted(self._folder.glob("archives/*.deb")):
            subprocess.run([program("dpkg-deb"), "--extract", package, root], check=True)

    def _run(self, *arguments):
        command = [program("apt-get"), "--config-file", self._folder / "apt.conf", "--quiet", *arguments]
        done = subprocess.run(command, cwd=self._folder / "archives", capture_output=True, text=True)
        if done.returncode:
            missing(f"Debian's packages cannot be downloaded: {done.stderr}")


def _own_mirror():
    """Return the address from which this machine gets Debian."""
    command = [program("apt-get"), "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.run(command, capture_output=True, text=True).stdout.split()
    if not mirrors:
        missing("apt knows no mirror of Debian: run `apt-get update` on a Debian machine")
    return mirrors[0]
