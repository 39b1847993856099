"""Whether a process has really used a GPU, judged from outside by what it has mapped."""

from __future__ import annotations

from .native import read_text

_KFD_DOORBELL = 3  # the top two bits of the offset say what a mapping of /dev/kfd is


def uses_gpu(pid: int) -> bool:
    """Asking whether there is a GPU opens the device files too. These mappings come only with a context or a queue."""
    for line in read_text(f"/proc/{pid}/maps").splitlines():
        if line.endswith(("/dev/nvidia-uvm", "/dev/dxg")):
            return True
        if line.endswith("/dev/kfd") and int(line.split()[2], 16) >> 62 == _KFD_DOORBELL:
            return True
    return False
