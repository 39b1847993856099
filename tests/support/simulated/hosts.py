"""Simulated hosts: a sysfs tree in a folder, and NVML's calls replaced inside the real pynvml."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import NamedTuple

import pynvml

from repromatrix.stack.host import detect_host

GIB = 2**30


class NvidiaModel(NamedTuple):
    name: str
    capability: tuple[int, int]


H100 = NvidiaModel("NVIDIA H100 80GB HBM3", (9, 0))
A100 = NvidiaModel("NVIDIA A100-SXM4-40GB", (8, 0))
A10 = NvidiaModel("NVIDIA A10", (8, 6))
V100 = NvidiaModel("Tesla V100-SXM2-16GB", (7, 0))

# An AMD model is its gfx_target_version, and the files of its device in sysfs.
RX_7900_XTX = {"gfx": 110000, "device": "0x744c", "revision": "0xc8"}
RX_7600_XT = {"gfx": 110002, "device": "0x7480", "revision": "0xc0"}
RAPHAEL = {"gfx": 100306, "device": "0x164e", "revision": "0xc1"}  # in a Ryzen 7000
MI250 = {"gfx": 90010, "device": "0x740c", "product_name": "AMD Instinct MI250X"}

_PCI_VENDOR_IDS = {"nvidia": "0x10de", "amd": "0x1002"}
_KFD_NODES = "sys/devices/virtual/kfd/kfd/topology/nodes"
_FIRST_RENDER_MINOR = 128
_MOST_MIG_INSTANCES = 7
_AMDGPU_IDS = """\
# device_id,\trevision_id,\tproduct_name
1.0.0
744C,\tCC,\tAMD Radeon RX 7900 XT
744C,\tC8,\tAMD Radeon RX 7900 XTX
7480,\tC0,\tAMD Radeon RX 7600 XT"""


def uuid(index):
    return f"GPU-{index:x}a5f0c1e-0000-4000-8000-000000000000"


@dataclass(frozen=True)
class _Card:
    """Stands for NVML's handle of a card or of a MIG instance."""

    uuid: str
    name: str
    capability: tuple[int, int]
    mig_instances: int | None  # None on a card that has no MIG mode
    error: int | None
    memory: int = 40 * GIB


class StandInHost:
    """A host that starts with no GPU and no driver."""

    def __init__(self, root, monkeypatch):
        self.root = root
        self.driver = None
        self.nvml_error = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
        self._cards = []
        self._slots = 0
        self._amd_nodes = 0
        calls = {
            "nvmlInit": self._start_nvml,
            "nvmlShutdown": lambda: None,
            "nvmlSystemGetDriverVersion": lambda: self.driver,
            "nvmlDeviceGetCount": lambda: len(self._cards),
            "nvmlDeviceGetHandleByIndex": self._card_at,
            "nvmlDeviceGetUUID": lambda card: card.uuid,
            "nvmlDeviceGetName": lambda card: card.name,
            "nvmlDeviceGetCudaComputeCapability": lambda card: card.capability,
            "nvmlDeviceGetMemoryInfo": lambda card: SimpleNamespace(total=card.memory),
            "nvmlDeviceGetMigMode": _mig_mode,
            "nvmlDeviceGetMaxMigDeviceCount": lambda card: _MOST_MIG_INSTANCES,
            "nvmlDeviceGetMigDeviceHandleByIndex": _mig_instance,
        }
        for name, call in calls.items():
            monkeypatch.setattr(pynvml, name, call)

    def detect(self, **environ):
        return detect_host(environ, self.root)

    def write(self, path, text=""):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
        return file

    def on_bus(self, vendor, module, kind="0x030200"):
        """Add a device of PCI class `kind`, bound to a kernel module or to none."""
        self._slots += 1
        folder = f"sys/bus/pci/devices/0000:{self._slots:02x}:00.0"
        self.write(f"{folder}/vendor", _PCI_VENDOR_IDS[vendor])
        self.write(f"{folder}/class", kind)
        if module:
            (self.root / folder / "driver").symlink_to(f"../../drivers/{module}")
        return self

    def nvidia(self, *models, driver="580.65.06", mig=None, error=None, on_bus=True):
        """Add NVIDIA cards. `mig` is how many instances each has, and `error` what NVML answers for each."""
        self.driver = driver
        self.nvml_error = None
        for name, capability in models:
            index = len(self._cards)
            self._cards.append(_Card(uuid(index), name, capability, mig_instances=mig, error=error))
            if on_bus:
                self.on_bus("nvidia", "nvidia")
                self.write("dev/nvidiactl")
                self.write("sys/module/nvidia/version", driver)
        return self

    def amd(self, *cards, unique_ids=None, driver=None):
        """Add AMD cards. Node 0 of the topology is its CPU."""
        self.write(f"{_KFD_NODES}/0/properties", "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0")
        self.write("dev/kfd")
        self.write("usr/share/libdrm/amdgpu.ids", _AMDGPU_IDS)
        if driver:
            self.write("sys/module/amdgpu/version", driver)
        for index, card in enumerate(cards):
            unique_id = unique_ids[index] if unique_ids else 0xABC0 + index
            self._add_amd_card(card, unique_id)
        return self

    def _add_amd_card(self, card, unique_id):
        """The kernel gives each partition a node and a render node, and links only the first to the card."""
        self.on_bus("amd", "amdgpu", kind="0x030000")
        device = f"sys/bus/pci/devices/0000:{self._slots:02x}:00.0"
        for file, text in card.items():
            if file not in ("gfx", "partitions"):
                self.write(f"{device}/{file}", text)

        for partition in range(card.get("partitions", 1)):
            self._amd_nodes += 1
            node = f"{_KFD_NODES}/{self._amd_nodes}"
            render_minor = _FIRST_RENDER_MINOR + self._amd_nodes - 1
            properties = [
                "simd_count 192",
                f"gfx_target_version {card['gfx']}",
                f"location_id {self._slots << 8 | partition}",
                "domain 0",
                f"drm_render_minor {render_minor}",
                f"unique_id {unique_id}",
            ]
            self.write(f"{node}/properties", "\n".join(properties))
            self.write(f"{node}/mem_banks/0/properties", f"heap_type 1\nsize_in_bytes {24 * GIB}")
            self.write(f"dev/dri/renderD{render_minor}")
            link = self.write(f"sys/class/drm/renderD{render_minor}/dev").with_name("device")
            if partition == 0:
                link.symlink_to(self.root / device)

    def _start_nvml(self):
        if self.nvml_error:
            raise pynvml.NVMLError(self.nvml_error)

    def _card_at(self, index):
        card = self._cards[index]
        if card.error:
            raise pynvml.NVMLError(card.error)
        return card


def _mig_mode(card):
    if card.mig_instances is None:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    current = pending = pynvml.NVML_DEVICE_MIG_ENABLE
    return [current, pending]


def _mig_instance(card, place):
    if place >= card.mig_instances:
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
    instance_uuid = card.uuid.replace("GPU-", f"MIG-{place}")
    return replace(card, uuid=instance_uuid, name=f"{card.name} MIG 1g.5gb", memory=5 * GIB)
