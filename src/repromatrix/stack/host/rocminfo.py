"""AMD GPUs under WSL2, which has no KFD. Only ROCm's own runtime can list them there."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from pathlib import Path
from shutil import which

from repromatrix.stack.host.gpus import Gpu, Inventory, Vendor
from repromatrix.stack.host.visible import ROCR_LIST
from repromatrix.util.commands import log_command
from repromatrix.util.text import last_line

_TIMEOUT_SECONDS = 30
_ALTER_THE_LISTING = (ROCR_LIST, "HSA_OVERRIDE_GFX_VERSION")


def detect(root: Path, environ: Mapping[str, str]) -> Inventory:
    program = which("rocminfo", path=environ.get("PATH", "")) or which(root / "opt/rocm/bin/rocminfo")
    if program is None:
        return Inventory(unseen="under WSL2, AMD cards are found by ROCm's rocminfo, which is not installed")

    unaltered = {name: value for name, value in environ.items() if name not in _ALTER_THE_LISTING}
    log_command([program])
    try:
        done = subprocess.run(
            [program], capture_output=True, text=True, errors="replace", env=unaltered, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return _failed(str(error))
    if done.returncode:
        return _failed(last_line(done.stdout + done.stderr))

    agents = [agent for agent in _agents(done.stdout) if agent.get("Device Type") == "GPU"]
    return Inventory([_gpu(agent, index) for index, agent in enumerate(agents)])


def _failed(cause: str) -> Inventory:
    return Inventory(unseen=f"rocminfo, which finds AMD cards under WSL2, failed: {cause}")


def _agents(listing: str) -> list[dict[str, str]]:
    """Read blocks that start with "Agent 1", and have lines such as "Name: gfx1100"."""
    agents: list[dict[str, str]] = []
    for line in listing.splitlines():
        name, colon, value = line.partition(":")
        if line.startswith("Agent "):
            agents.append({})
        elif agents and colon:
            agents[-1].setdefault(name.strip(), value.strip())  # its instruction sets have a Name too, further down
    return agents


def _gpu(agent: Mapping[str, str], index: int) -> Gpu:
    arch = agent["Name"]
    name = agent.get("Marketing Name") or f"AMD {arch}"
    return Gpu(Vendor.AMD, uuid=f"dxg{index}", name=name, arch=arch, index=index)
