"""AMD GPUs on Windows, as the HIP SDK's hipInfo lists them. ZLUDA needs that SDK too."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from shutil import which

from repromatrix.stack.host.gpus import Gpu, Inventory, Vendor
from repromatrix.stack.host.visible import CUDA_LIST, HIP_LIST
from repromatrix.util.commands import log_command

_TIMEOUT_SECONDS = 30
_ALTER_THE_LISTING = (HIP_LIST, CUDA_LIST, "HSA_OVERRIDE_GFX_VERSION")
_DEVICE = re.compile(
    r"^device# +(?P<index>\d+)\s+Name: +(?P<name>[^\n]*?) *$.*?^gcnArchName: +(?P<arch>gfx\w+)",
    re.MULTILINE | re.DOTALL,
)


def detect(environ: Mapping[str, str]) -> Inventory:
    sdk = environ.get("HIP_PATH")
    program = which(str(Path(sdk, "bin", "hipInfo.exe"))) if sdk else which("hipInfo", path=environ.get("PATH", ""))
    if program is None:
        return Inventory(unseen="on Windows, AMD cards are found by the HIP SDK's hipInfo, which is not installed")

    unaltered = {name: value for name, value in environ.items() if name not in _ALTER_THE_LISTING}
    log_command([program])
    try:  # with no card, it fails and lists none
        done = subprocess.run(
            [program], capture_output=True, text=True, errors="replace", env=unaltered, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Inventory(unseen=f"hipInfo, which finds AMD cards on Windows, failed: {error}")
    return Inventory([_gpu(device) for device in _DEVICE.finditer(done.stdout)])


def _gpu(device: re.Match[str]) -> Gpu:
    index = int(device["index"])
    return Gpu(Vendor.AMD, uuid=f"hip{index}", name=device["name"], arch=device["arch"], index=index, has_rocr=False)
