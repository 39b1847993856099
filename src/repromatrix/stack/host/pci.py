"""The GPUs on the PCI bus, which are there whether or not their driver works."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.stack.host.gpus import Vendor
from repromatrix.util.files import read_if_present

_VENDOR_IDS = {Vendor.NVIDIA: "0x10de", Vendor.AMD: "0x1002"}
_GPU_CLASSES = ("0x03", "0x12")  # display controllers, and accelerators such as the MI300
_NOT_FOR_COMPUTE = ("vfio-pci", "pci-stub", "radeon")  # kept for a virtual machine, or older than ROCm


@dataclass(frozen=True)
class Card:
    address: str
    kernel_module: str | None


def list_cards(vendor: Vendor, root: Path) -> list[Card]:
    cards = []
    for device in sorted(root.glob("sys/bus/pci/devices/*")):
        if not _is_gpu_of(vendor, device):
            continue
        kernel_module = _kernel_module(device)
        if kernel_module not in _NOT_FOR_COMPUTE:
            cards.append(Card(device.name, kernel_module))
    return cards


def describe(vendor: Vendor, cards: Sequence[Card]) -> str:
    if len(cards) == 1:
        return f"an {vendor.label} GPU is on the PCI bus ({cards[0].address})"
    return f"{len(cards)} {vendor.label} GPUs are on the PCI bus"


def _is_gpu_of(vendor: Vendor, device: Path) -> bool:
    if read_if_present(device / "vendor") != _VENDOR_IDS[vendor]:
        return False
    return read_if_present(device / "class").startswith(_GPU_CLASSES)


def _kernel_module(device: Path) -> str | None:
    link = device / "driver"
    if not link.is_symlink():
        return None
    return link.readlink().name
