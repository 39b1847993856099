"""Building with `docker build` and its buildx plugin, which is how Docker means BuildKit to be used."""

from __future__ import annotations

import os
import re
import subprocess
import threading
from collections.abc import Iterable

from repromatrix.backends.docker.images.build_log import BuildLog
from repromatrix.backends.docker.images.request import NETWORK, BuildRequest
from repromatrix.util.commands import run_tethered, tethered

_VARIABLES = {
    "DOCKER_BUILDKIT": "1",
    "BUILDX_BUILDER": "",  # the engine's own builder is the one that sees its images
    "BUILDX_NO_DEFAULT_ATTESTATIONS": "1",  # they hold the time, so every build would have another id
}
_STEP_LINE = re.compile(r"#(?P<step>\d+) (?:(?P<seconds>\d+\.\d+) )?(?P<text>.*)")  # "#5 0.42 OUTPUT", or "#5 STATUS"


def is_installed(cancelled: threading.Event) -> bool:
    return run_tethered(["docker", "buildx", "version"], cancelled).returncode == 0


def build(request: BuildRequest, build_log: BuildLog) -> str | None:
    """Return the error, if the build fails."""
    command = ["docker", "build", "--progress=plain", f"--network={NETWORK}"]
    command += [f"--file={request.path.name}", f"--tag={request.tag}"]
    command += [f"--build-arg={name}={value}" for name, value in request.arguments.items()]
    command += [f"--label={name}={value}" for name, value in request.labels.items()]
    command.append("-")
    with request.archive() as archive:
        archive_path = f"/proc/{os.getpid()}/fd/{archive.fileno()}"  # the file has no name
        reading_archive = ["/bin/sh", "-c", 'exec "$@" < "$0"', archive_path, *command]
        with tethered(reading_archive, environ={**os.environ, **_VARIABLES}, stderr=subprocess.STDOUT) as process:
            assert process.stdout
            error = _follow(process.stdout, build_log)
    return error if process.returncode else None


def _follow(lines: Iterable[str], build_log: BuildLog) -> str:
    """Read the progress to its end, and return the line that would say why the build failed."""
    names: dict[str, str] = {}  # by step; a step's first line is its name
    error = last_remark = ""
    for line in lines:
        step_line = _STEP_LINE.match(line)
        if step_line is None:
            last_remark = line.strip() or last_remark
            if line.startswith("ERROR: "):
                error = line.removeprefix("ERROR: ")
            continue
        step, text = step_line["step"], step_line["text"]
        if step not in names:
            names[step] = text
            build_log.start_step(text)
        elif text not in ("CACHED", names[step]):
            build_log.announce(names[step])
        if step_line["seconds"]:
            build_log.add_output(f"{text}\n")
    return error or last_remark
