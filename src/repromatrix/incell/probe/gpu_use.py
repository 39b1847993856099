"""Whether a process has really used a GPU, judged from outside by what it has mapped."""

from .files import read_text

# The top two bits of its offset say what a mapping of /dev/kfd is.
_KFD_KIND_SHIFT = 62
_KFD_DOORBELL = 3


def uses_gpu(pid: int) -> bool:
    """Whether the process has a GPU context or queue. Open device files do not count: asking for a GPU opens them."""
    for mapping in read_text(f"/proc/{pid}/maps").splitlines():
        if mapping.endswith(("/dev/nvidia-uvm", "/dev/dxg")):
            return True
        if mapping.endswith("/dev/kfd") and _is_doorbell(mapping):
            return True
    return False


def _is_doorbell(mapping: str) -> bool:
    _addresses, _permissions, offset, *_ = mapping.split()
    return int(offset, 16) >> _KFD_KIND_SHIFT == _KFD_DOORBELL
