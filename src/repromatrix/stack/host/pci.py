"""The GPUs on the PCI bus, which are there whether or not their driver works."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from repromatrix.util.files import read_if_present

_VENDORS = {"0x10de": "nvidia", "0x1002": "amd"}
_CLASSES = ("0x03", "0x12")  # display controllers, and accelerators such as the MI300
_NOT_FOR_COMPUTE = ("vfio-pci", "pci-stub", "radeon")  # kept for a virtual machine, or older than ROCm


@dataclass(frozen=True)
class Card:
    address: str
    kernel_module: str | None


def cards(vendor: str, root: Path) -> list[Card]:
    found = []
    for device in sorted(root.glob("sys/bus/pci/devices/*")):
        if _VENDORS.get(read_if_present(device / "vendor")) == vendor and read_if_present(device / "class").startswith(
            _CLASSES
        ):
            module = (device / "driver").readlink().name if (device / "driver").is_symlink() else None
            if module not in _NOT_FOR_COMPUTE:
                found.append(Card(device.name, module))
    return found


def describe(vendor_name: str, found: list[Card]) -> str:
    if len(found) == 1:
        return f"an {vendor_name} GPU is on the PCI bus ({found[0].address})"
    return f"{len(found)} {vendor_name} GPUs are on the PCI bus"
