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

DATA = Path(__file__).resolve().parents[1] / "src/repromatrix/stack/releases.json"
OLDEST_PYTHON = 7
PLATFORMS = ("manylinux1", "manylinux2014", "manylinux_2_28", "manylinux_2_34", "manylinux_2_39")


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def pip(python: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    target = [f"--python-version={python}", "--only-binary=:all:", *(f"--platform={name}_x86_64" for name in PLATFORMS)]
    return subprocess.run([sys.executable, "-m", "pip", *arguments, *target], capture_output=True, text=True)


def pythons_by_release(newest_known: int) -> dict[str, list[str]]:
    """Asks for each Python up to two minors past the newest that the data has."""
    found: dict[str, list[str]] = {}
    for minor in range(OLDEST_PYTHON, newest_known + 3):
        answer = pip(f"3.{minor}", "index", "versions", "torch")
        listed = re.search(r"Available versions: (.*)", answer.stdout)
        for release in re.findall(r"[^, ]+", listed[1]) if listed else ():
            if re.fullmatch(r"\d+\.\d+\.\d+", release):
                found.setdefault(release, []).append(f"3.{minor}")
    if not found:
        sys.exit(f"pip found no torch on your index, so nothing was changed.\n{answer.stderr.strip()}")
    return found


def default_cuda(release: str, python: str) -> str | None:
    """From the CUDA runtime that the wheel requires. An index that serves no metadata sends the whole wheel."""
    with tempfile.TemporaryDirectory() as unused:
        dry_run = ["--dry-run", "--quiet", "--no-deps", "--ignore-installed", "--report=-", f"--target={unused}"]
        answer = pip(python, "install", *dry_run, f"torch=={release}")
    if answer.returncode:
        sys.exit(f"pip could not read torch {release}, so nothing was changed.\n{answer.stderr.strip()}")
    required = "\n".join(json.loads(answer.stdout)["install"][0]["metadata"].get("requires_dist", []))
    runtime = re.search(r"^(?:nvidia-cuda-runtime|cuda-toolkit)[^=\n]*==(\d+\.\d+)", required, re.MULTILINE)
    return runtime[1] if runtime else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=DATA)
    file = parser.parse_args().file
    releases = json.loads(file.read_text())
    newest_python = max(numbers(python)[1] for about in releases.values() for python in about["pythons"])
    for release, pythons in pythons_by_release(newest_python).items():
        if release not in releases:
            releases[release] = {"pythons": [], "cuda": default_cuda(release, pythons[-1])}
            print(f"torch {release} is new. Add its builds to builds.yaml.")
        releases[release]["pythons"] = sorted({*releases[release]["pythons"], *pythons}, key=numbers)
    lines = [f"  {json.dumps(release)}: {json.dumps(releases[release])}" for release in sorted(releases, key=numbers)]
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
