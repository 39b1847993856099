"""Simulated AMD cards, and the files in which the kernel would describe them."""

import os
from typing import NamedTuple

GIB = 2**30
AMD = 0x1002
FIRST_RENDER_MINOR = 128
SETTINGS = "run/simulated-amdgpu"  # what the simulated driver must know, and /sys does not show
TOPOLOGY = "sys/devices/virtual/kfd/kfd/topology"

# Values of the kernel's, from its kfd_sysfs.h.
SYSTEM_MEMORY = 0
MEMORY_THAT_THE_HOST_CAN_MAP = 1
PCI_EXPRESS = 2
DATA_CACHE_OF_A_GPU = 0x9
DOORBELLS_OF_TYPE_2 = 0x2000
FIRST_SIMD_ID = 0x80001000


class Card(NamedTuple):
    gfx_version: int  # 90010 is gfx90a
    device_id: int
    revision: int
    compute_units: int
    memory: int
    unique_id: int = 0  # which makes its UUID; 0 if it has none
    integrated: bool = False

    @property
    def uuid(self):
        return f"GPU-{self.unique_id:016x}"


RX_7900_XTX = Card(110000, 0x744C, 0xC8, compute_units=96, memory=24 * GIB, unique_id=0xA1B2C3D4E5F60001)
RX_7600_XT = Card(110002, 0x7480, 0xC0, compute_units=32, memory=16 * GIB)
RX_6700_XT = Card(100301, 0x73DF, 0xC1, compute_units=40, memory=12 * GIB)
MI250X = Card(90010, 0x740C, 0x01, compute_units=104, memory=64 * GIB, unique_id=0x0F1E2D3C4B5A0002)
RYZEN_GRAPHICS = Card(100306, 0x164E, 0xC1, compute_units=2, memory=GIB // 2, integrated=True)  # of a Ryzen 7000


def render_node(index):
    return f"renderD{FIRST_RENDER_MINOR + index}"


def describe(cards, root):
    """Write what the driver shows of these cards under `root`. Node 0 of the topology is the CPU."""
    (root / SETTINGS).mkdir(parents=True)
    _write(root / "sys/module/amdgpu/initstate", "live")
    _write(root / TOPOLOGY / "generation_id", 1)
    _write_properties(root / TOPOLOGY / "system_properties", platform_oem=0, platform_id=0, platform_rev=0)
    _describe_cpu(root / TOPOLOGY / "nodes/0", len(cards))
    for index, card in enumerate(cards):
        node = index + 1
        _describe_gpu(root / TOPOLOGY / f"nodes/{node}", index, card)
        _describe_link(root / TOPOLOGY / f"nodes/0/io_links/{index}", 0, node)
        _describe_link(root / TOPOLOGY / f"nodes/{node}/io_links/0", node, 0)
        _describe_pci_device(root / "sys", index, card)
        _write(root / SETTINGS / f"{node}/integrated", int(card.integrated))


def _describe_cpu(folder, card_count):
    _write(folder / "gpu_id", 0)
    _write_properties(
        folder / "properties",
        cpu_cores_count=1,
        simd_count=0,
        mem_banks_count=1,
        caches_count=0,
        io_links_count=card_count,
        gfx_target_version=0,
    )
    _write_properties(folder / "mem_banks/0/properties", heap_type=SYSTEM_MEMORY, size_in_bytes=64 * GIB)


def _describe_gpu(folder, index, card):
    is_instinct = card.gfx_version < 100000
    simds_per_unit = 4 if is_instinct else 2
    _write(folder / "gpu_id", 40000 + index)
    _write_properties(
        folder / "properties",
        cpu_cores_count=0,
        simd_count=card.compute_units * simds_per_unit,
        mem_banks_count=1,
        caches_count=2,
        io_links_count=1,
        simd_id_base=FIRST_SIMD_ID,
        max_waves_per_simd=8 if is_instinct else 16,
        lds_size_in_kb=64,
        wave_front_size=64 if is_instinct else 32,
        array_count=1,
        simd_arrays_per_engine=1,
        cu_per_simd_array=card.compute_units,
        simd_per_cu=simds_per_unit,
        max_slots_scratch_cu=32,
        gfx_target_version=card.gfx_version,
        vendor_id=AMD,
        device_id=card.device_id,
        location_id=_bus(index) << 8,
        domain=0,
        drm_render_minor=FIRST_RENDER_MINOR + index,
        num_sdma_engines=2,
        num_sdma_queues_per_engine=6,
        num_cp_queues=8,
        max_engine_clk_fcompute=2000,
        local_mem_size=0,
        fw_version=2000,
        capability=DOORBELLS_OF_TYPE_2,
        sdma_fw_version=20,
        unique_id=card.unique_id,
    )
    _write_properties(
        folder / "mem_banks/0/properties",
        heap_type=MEMORY_THAT_THE_HOST_CAN_MAP,
        size_in_bytes=card.memory,
        width=256,
        mem_clk_max=1000,
    )
    for level, kibibytes in [(1, 32), (2, 4096)]:
        _write_properties(
            folder / f"caches/{level - 1}/properties",
            processor_id_low=FIRST_SIMD_ID,
            level=level,
            size=kibibytes,
            cache_line_size=128,
            type=DATA_CACHE_OF_A_GPU,
        )


def _describe_link(folder, source, target):
    _write_properties(folder / "properties", type=PCI_EXPRESS, node_from=source, node_to=target, weight=20, flags=1)


def _describe_pci_device(sys, index, card):
    address = f"0000:{_bus(index):02x}:00.0"
    device = sys / "devices/pci0000:00" / address
    _write(device / "vendor", f"{AMD:#06x}")
    _write(device / "device", f"{card.device_id:#06x}")
    _write(device / "revision", f"{card.revision:#04x}")
    _write(device / "class", "0x030000")
    _write(device / "mem_info_vram_total", card.memory)
    _link(device / "driver", sys / "bus/pci/drivers/amdgpu")
    _link(sys / "bus/pci/devices" / address, device)

    for name, minor in [(f"card{index}", index), (render_node(index), FIRST_RENDER_MINOR + index)]:
        _link(device / "drm" / name / "device", device)
        _link(sys / "class/drm" / name, device / "drm" / name)
        _link(sys / f"dev/char/226:{minor}", device / "drm" / name)


def _bus(index):
    return 3 + index


def _write(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{value}\n")


def _write_properties(file, **properties):
    _write(file, "\n".join(f"{name} {value}" for name, value in properties.items()))


def _link(link, target):
    """Link by a relative path, which is still right when the folder is mounted as /sys."""
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(os.path.relpath(target, link.parent))
