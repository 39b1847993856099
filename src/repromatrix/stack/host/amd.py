"""This host's AMD GPUs, through the kernel's KFD topology, which needs no ROCm."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.stack.host import pci
from repromatrix.stack.host.gpus import Gpu, Inventory, Vendor
from repromatrix.util.files import read_if_present

_NODES = "sys/devices/virtual/kfd/kfd/topology/nodes"
_NAME_LISTS = ("opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids")


@dataclass(frozen=True)
class _Node:
    """A GPU, or a partition of one, in the topology."""

    folder: Path
    render_name: str  # renderD128
    pci_address: str  # of its card: 0000:03:00.0
    unique_id: int  # 0 when the card has none
    gfx_version: int  # 0 on kernels before 5.15


def detect(root: Path, *, confined: bool) -> Inventory:
    """Return every AMD GPU. `confined` means that one that works, but that we cannot reach, is someone else's."""
    driver = read_if_present(root / "sys/module/amdgpu/version") or None
    nodes = _gpu_nodes(root)
    inventory = Inventory(_usable_gpus(nodes, driver, root), driver)

    on_bus = pci.list_cards(Vendor.AMD, root)
    undriven = [card for card in on_bus if card.kernel_module != "amdgpu"]
    if undriven:
        cards = pci.describe(Vendor.AMD, undriven)
        inventory.broken = f"{cards} without the amdgpu kernel module. Install or load it"
        return inventory
    if inventory.gpus or not (nodes or on_bus):
        return inventory

    if nodes and _lacks_permission(root, confined=confined):
        inventory.broken = (
            "an AMD GPU is here, but this user may not open /dev/kfd and /dev/dri/renderD*. "
            "Join the groups render and video, and log in again"
        )
    elif confined:
        inventory.warnings.append("this machine has an AMD GPU, but this container or job was given none")
    else:
        inventory.broken = (
            "an AMD GPU is here, but amdgpu offers no compute device (/dev/kfd) for it. See the kernel log"
        )
    return inventory


def _gpu_nodes(root: Path) -> list[_Node]:
    """Return the nodes that are not CPUs, in the order in which ROCm counts them."""
    folders = [folder for folder in root.glob(f"{_NODES}/*") if folder.name.isdigit()]
    folders.sort(key=lambda folder: int(folder.name))
    nodes = []
    for folder in folders:
        properties = _properties(folder)
        if not properties.get("simd_count"):
            continue
        node = _Node(
            folder=folder,
            render_name=f"renderD{properties.get('drm_render_minor')}",
            pci_address=_pci_address(properties),
            unique_id=properties.get("unique_id", 0),
            gfx_version=properties.get("gfx_target_version", 0),
        )
        nodes.append(node)
    return nodes


def _pci_address(properties: Mapping[str, int]) -> str:
    """A partition has its own number in the place of the PCI function, so that is left at 0."""
    location = properties.get("location_id", 0)
    bus = (location >> 8) & 0xFF
    slot = (location >> 3) & 0x1F
    return f"{properties.get('domain', 0):04x}:{bus:02x}:{slot:02x}.0"


def _usable_gpus(nodes: Sequence[_Node], driver: str | None, root: Path) -> list[Gpu]:
    if not _may_open(root / "dev/kfd"):
        return []
    nodes_with_id = Counter(node.unique_id for node in nodes)
    gpus: list[Gpu] = []
    for node in nodes:
        if not _may_open(root / "dev/dri" / node.render_name):
            continue
        has_own_id = node.unique_id and nodes_with_id[node.unique_id] == 1  # partitions share their card's
        arch = _arch(node.gfx_version)
        gpu = Gpu(
            vendor=Vendor.AMD,
            uuid=f"GPU-{node.unique_id:016x}" if has_own_id else node.render_name,
            name=_product_name(node, root) or f"AMD {arch}",
            arch=arch,
            memory=_memory(node),
            index=len(gpus),
            driver=driver,
            render_node=f"/dev/dri/{node.render_name}",
        )
        gpus.append(gpu)
    return gpus


def _lacks_permission(root: Path, *, confined: bool) -> bool:
    """Whether it is this user's groups that keep the GPUs from it, and not the limits of a container or job."""
    kfd = root / "dev/kfd"
    if confined and _may_open(kfd):
        return False
    return kfd.exists()


def _properties(folder: Path) -> dict[str, int]:
    """Read a file of lines such as "simd_count 192"."""
    properties = {}
    for line in read_if_present(folder / "properties").splitlines():
        match line.split():
            case [name, value] if value.isdecimal():
                properties[name] = int(value)
    return properties


def _may_open(device: Path) -> bool:
    return os.access(device, os.R_OK | os.W_OK)


def _memory(node: _Node) -> int:
    banks = node.folder.glob("mem_banks/*")
    return sum(_properties(bank).get("size_in_bytes", 0) for bank in banks)


def _arch(gfx_version: int) -> str:
    """Return "gfx90a" for 90010, in which the minor and the stepping have two decimal digits each."""
    if not gfx_version:
        return "GPU"
    major_and_minor, stepping = divmod(gfx_version, 100)
    major, minor = divmod(major_and_minor, 100)
    return f"gfx{major}{minor:x}{stepping:x}"


def _product_name(node: _Node, root: Path) -> str:
    """Return the name in libdrm's list, by device and revision, or else the one that a server card gives itself."""
    device = root / "sys/class/drm" / node.render_name / "device"
    is_a_later_partition = not (device / "device").exists()
    if is_a_later_partition:  # only a card's first partition links to it
        device = root / "sys/bus/pci/devices" / node.pci_address
    device_id = _hex_id(device / "device")
    revision = _hex_id(device / "revision")
    for file in _NAME_LISTS:
        for line in read_if_present(root / file).splitlines():
            match [field.strip() for field in line.split(",", 2)]:
                case [listed_id, listed_revision, name] if listed_id == device_id and listed_revision == revision:
                    return name
    return read_if_present(device / "product_name")


def _hex_id(file: Path) -> str:
    return read_if_present(file).removeprefix("0x").upper()
