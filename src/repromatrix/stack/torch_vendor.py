"""Whose GPUs an existing interpreter's torch was built for, where the host alone does not settle that."""

from __future__ import annotations

import logging
import os
import subprocess
from collections.abc import Mapping
from functools import cache

from repromatrix.stack.demands import all_gpus
from repromatrix.stack.host import Host, Vendor
from repromatrix.util.commands import log_command
from repromatrix.util.text import last_line

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 120
# The current folder comes off the path first: it may be a checkout of torch.
_QUESTION = f"""
import sys
sys.path[:] = filter(None, sys.path)
from torch import version
print()
print('{Vendor.AMD}' if version.hip else '{Vendor.NVIDIA}' if version.cuda else 'cpu')
"""


def gpus_for_interpreter(python: str, host: Host) -> int:
    """Return the most GPUs that a cell can have which is this Python on this machine, as they stand."""
    vendor = torch_vendor(python, os.environ) if is_in_doubt(host) else None
    return all_gpus(host, vendor)


def is_in_doubt(host: Host) -> bool:
    """Whether the host has GPUs of both vendors, working or not, or only an integrated one."""
    vendors = {gpu.vendor for gpu in host.gpus}
    if host.broken:
        vendors.update(host.broken_vendors)
    has_only_integrated = bool(host.gpus) and all(gpu.is_integrated for gpu in host.gpus)
    return len(vendors) > 1 or has_only_integrated


def torch_vendor(python: str, environ: Mapping[str, str]) -> Vendor | None:
    """Return None for a CPU build, and for a Python with no working torch, which the cell's probe will report."""
    answer = _ask(python, frozenset(environ.items()))
    log.debug("the torch of %s is for: %s", python, answer or "unknown")
    return Vendor(answer) if answer in tuple(Vendor) else None


@cache  # importing torch takes seconds, and a cell is routed several times
def _ask(python: str, variables: frozenset[tuple[str, str]]) -> str:
    command = [python, "-c", _QUESTION]
    log_command(command)
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=dict(variables), timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return last_line(done.stdout)
