"""This host's NVIDIA GPUs: those that NVML lists, and why it lists fewer than the PCI bus has."""

from __future__ import annotations

import contextlib
import ctypes
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from repromatrix.stack.host import pci
from repromatrix.stack.host.gpus import Inventory, NvmlFailure, Vendor
from repromatrix.util.files import read_if_present

log = logging.getLogger(__name__)

_WSL_NVML = "usr/lib/wsl/lib/libnvidia-ml.so.1"
_DRIVER_VERSION = re.compile(r"\b\d{3,}(\.\d+)+")  # 535.104.05


def detect(root: Path, *, confined: bool) -> Inventory:
    """Return every NVIDIA GPU. `confined` means that one that works, but that we cannot reach, is someone else's."""
    inventory = Inventory()
    failure = _ask_nvml(inventory, root)
    if failure:
        log.debug("NVML lists no GPUs: %s", failure.cause)
    inventory.driver = inventory.driver or _kernel_driver(root)

    on_bus = pci.list_cards(Vendor.NVIDIA, root)
    undriven = _undriven(on_bus)
    if inventory.gpus or inventory.broken:
        if undriven:
            cards = pci.describe(Vendor.NVIDIA, undriven)
            inventory.broken = f"{cards} without the nvidia kernel module. See the kernel log"
    elif failure and failure.versions_differ:
        inventory.broken = f"the NVIDIA driver cannot be used: {failure.cause}"
    elif on_bus:
        cards = pci.describe(Vendor.NVIDIA, on_bus)
        was_given_none = failure is None or not (root / "dev/nvidiactl").exists()
        if confined and was_given_none and not undriven:
            inventory.warnings.append(f"{cards}, but this container or job was given none")
        else:
            inventory.broken = f"{cards}, but {_why_none_is_listed(on_bus, failure)}"
    elif failure and (root / _WSL_NVML).exists():
        inventory.broken = f"WSL2 has NVIDIA's Windows driver, but {failure.cause}. Install no Linux driver inside WSL2"
    return inventory


def _ask_nvml(inventory: Inventory, root: Path) -> NvmlFailure | None:
    try:
        from repromatrix.stack.host.nvml import fill
    except ImportError:
        return NvmlFailure("the Python package nvidia-ml-py, which finds GPUs, is not installed")

    wsl_library = root / _WSL_NVML
    if wsl_library.exists():  # not every distribution puts that folder on the library path
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(wsl_library))
    return fill(inventory)


def _undriven(cards: Sequence[pci.Card]) -> list[pci.Card]:
    return [card for card in cards if card.kernel_module != "nvidia"]


def _why_none_is_listed(on_bus: Sequence[pci.Card], failure: NvmlFailure | None) -> str:
    if any(card.kernel_module == "nouveau" for card in on_bus):
        return "the nouveau driver, which has no CUDA, is in use. Install NVIDIA's driver"
    if failure is None:
        return "the driver lists none. See the kernel log"
    if failure.library_is_missing and _undriven(on_bus):
        return "NVIDIA's driver is not installed"
    return failure.cause


def _kernel_driver(root: Path) -> str | None:
    """Return the version of the kernel module, which is known even when NVML does not start."""
    text = read_if_present(root / "sys/module/nvidia/version")
    if not text:
        text = read_if_present(root / "proc/driver/nvidia/version")
    version = _DRIVER_VERSION.search(text)
    return version[0] if version else None
