"""Refreshes torch's releases, their Pythons and the CUDA of their default wheel, in stack/releases.json.

It asks through pip, so the index is the one in your own pip configuration. Releases are added and never dropped.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypedDict

DATA = Path(__file__).resolve().parents[1] / "src/repromatrix/stack/releases.json"
OLDEST_PYTHON_MINOR = 7
NEW_PYTHON_MINORS = 2  # how far to look past the newest Python that the data has
PLATFORMS = ("manylinux1", "manylinux2014", "manylinux_2_28", "manylinux_2_34", "manylinux_2_39")
FINAL_RELEASE = re.compile(r"\d+\.\d+\.\d+")
# nvidia-cuda-runtime-cu12==12.9.79, or cuda-toolkit[cublas,cudart]==13.0.2
CUDA_RUNTIME = re.compile(r"(nvidia-cuda-runtime|cuda-toolkit)[^=]*==(?P<minor>\d+\.\d+)")


class Release(TypedDict):
    pythons: list[str]
    cuda: str | None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=DATA)
    file = parser.parse_args().file

    releases: dict[str, Release] = json.loads(file.read_text())
    on_index = pythons_by_release(newest_python_minor(releases) + NEW_PYTHON_MINORS)
    for version, pythons in on_index.items():
        if version not in releases:
            releases[version] = Release(pythons=[], cuda=default_cuda(version, pythons[-1]))
            print(f"torch {version} is new. Add its builds to builds.yaml, and check companions.yaml.")
        release = releases[version]
        release["pythons"] = sorted({*release["pythons"], *pythons}, key=numbers)
    file.write_text(one_release_to_a_line(releases))


def newest_python_minor(releases: dict[str, Release]) -> int:
    minors = []
    for release in releases.values():
        for python in release["pythons"]:
            _major, minor = numbers(python)
            minors.append(minor)
    return max(minors)


def pythons_by_release(last_minor: int) -> dict[str, list[str]]:
    """Ask the index which releases it has for each Python, up to 3.LAST_MINOR."""
    pythons: dict[str, list[str]] = {}
    for minor in range(OLDEST_PYTHON_MINOR, last_minor + 1):
        python = f"3.{minor}"
        answer = pip(python, "index", "versions", "torch")
        for version in final_releases(answer.stdout):
            pythons.setdefault(version, []).append(python)
    if not pythons:
        sys.exit(f"pip found no torch on your index, so nothing was changed.\n{answer.stderr.strip()}")
    return pythons


def final_releases(output: str) -> list[str]:
    """Read pip's line "Available versions: 2.6.0, 2.5.1"."""
    _, _, after_label = output.partition("Available versions: ")
    line, _, _ = after_label.partition("\n")
    versions = line.replace(",", " ").split()
    return [version for version in versions if FINAL_RELEASE.fullmatch(version)]


def default_cuda(version: str, python: str) -> str | None:
    """Return the CUDA runtime that the wheel requires. An index that serves no metadata sends the whole wheel."""
    with tempfile.TemporaryDirectory() as unused:
        dry_run = ["--dry-run", "--quiet", "--no-deps", "--ignore-installed", "--report=-", f"--target={unused}"]
        answer = pip(python, "install", *dry_run, f"torch=={version}")
    if answer.returncode:
        sys.exit(f"pip could not read torch {version}, so nothing was changed.\n{answer.stderr.strip()}")

    report = json.loads(answer.stdout)
    metadata = report["install"][0]["metadata"]
    for requirement in metadata.get("requires_dist", []):
        runtime = CUDA_RUNTIME.match(requirement)
        if runtime:
            return runtime["minor"]
    return None


def pip(python: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Run pip as if for that Python on Linux x86-64."""
    command = [sys.executable, "-m", "pip", *arguments, f"--python-version={python}", "--only-binary=:all:"]
    command += [f"--platform={name}_x86_64" for name in PLATFORMS]
    return subprocess.run(command, capture_output=True, text=True)


def one_release_to_a_line(releases: dict[str, Release]) -> str:
    lines = []
    for version in sorted(releases, key=numbers):
        lines.append(f"  {json.dumps(version)}: {json.dumps(releases[version])}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


if __name__ == "__main__":
    main()
