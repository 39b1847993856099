"""This host's AMD GPUs, through the kernel's KFD topology, which needs no ROCm."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

from repromatrix.stack.host import pci
from repromatrix.stack.host.gpus import Gpu, Sighting
from repromatrix.util.files import read_if_present

_NODES = "sys/devices/virtual/kfd/kfd/topology/nodes"
_NAME_LISTS = ("opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids")


def detect(root: Path, *, confined: bool) -> Sighting:
    """`confined`: in a container or a batch job, where a working GPU that we cannot reach is someone else's."""
    sighting, on_bus = (
        Sighting(driver=read_if_present(root / "sys/module/amdgpu/version") or None),
        pci.cards("amd", root),
    )
    folders = sorted((node for node in root.glob(f"{_NODES}/*") if node.name.isdigit()), key=lambda n: int(n.name))
    nodes = {node: about for node in folders if (about := _properties(node)).get("simd_count")}
    ids = Counter(about.get("unique_id", 0) for about in nodes.values())
    for node, about in nodes.items():
        render = f"renderD{about.get('drm_render_minor')}"
        if _may_open(root / "dev/kfd") and _may_open(root / "dev/dri" / render):
            unique, arch = about.get("unique_id", 0), _arch(about.get("gfx_target_version", 0))
            uuid = f"GPU-{unique:016x}" if unique and ids[unique] == 1 else render  # partitions share their card's id
            name = _name(root, render) or f"AMD {arch}"
            memory = sum(_properties(bank).get("size_in_bytes", 0) for bank in node.glob("mem_banks/*"))
            index, device = len(sighting.gpus), f"/dev/dri/{render}"
            sighting.gpus.append(Gpu("amd", uuid, name, arch, memory, index, sighting.driver, render_node=device))

    undriven = [card for card in on_bus if card.kernel_module != "amdgpu"]
    if undriven:
        sighting.broken = f"{pci.describe('AMD', undriven)} without the amdgpu kernel module. Install or load it"
    elif sighting.gpus or not (nodes or on_bus):
        pass
    elif nodes and (root / "dev/kfd").exists() and not (confined and _may_open(root / "dev/kfd")):
        sighting.broken = (
            "an AMD GPU is here, but this user may not open /dev/kfd and /dev/dri/renderD*. "
            "Join the groups render and video, and log in again"
        )
    elif confined:
        sighting.warnings.append("this machine has an AMD GPU, but this container or job was given none")
    else:
        sighting.broken = (
            "an AMD GPU is here, but amdgpu offers no compute device (/dev/kfd) for it. See the kernel log"
        )
    return sighting


def _properties(folder: Path) -> dict[str, int]:
    pairs = (line.split() for line in read_if_present(folder / "properties").splitlines())
    return {pair[0]: int(pair[1]) for pair in pairs if len(pair) == 2 and pair[1].isdecimal()}


def _may_open(device: Path) -> bool:
    return os.access(device, os.R_OK | os.W_OK)


def _arch(version: int) -> str:
    """90010 is gfx90a. Kernels before 5.15 do not say."""
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" if version else "GPU"


def _name(root: Path, render: str) -> str:
    """Server cards know their name. For the others, libdrm keeps a list by device and revision."""
    device = root / "sys/class/drm" / render / "device"
    key = [read_if_present(device / part).removeprefix("0x").upper() for part in ("device", "revision")]
    for file in _NAME_LISTS:
        for line in read_if_present(root / file).splitlines():
            row = [column.strip() for column in line.split(",", 2)]
            if len(row) == 3 and row[:2] == key:
                return row[2]
    return read_if_present(device / "product_name")
