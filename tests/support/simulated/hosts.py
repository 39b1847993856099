"""Simulated hosts: a sysfs tree in a folder, and NVML's calls replaced inside the real pynvml."""

import types

import pynvml

from repromatrix.stack.host import detect_host

H100 = ("NVIDIA H100 80GB HBM3", (9, 0))
A100 = ("NVIDIA A100-SXM4-40GB", (8, 0))
A10 = ("NVIDIA A10", (8, 6))
V100 = ("Tesla V100-SXM2-16GB", (7, 0))
RX_7900_XTX = {"gfx": 110000, "device": "0x744c", "revision": "0xc8"}
RX_7600_XT = {"gfx": 110002, "device": "0x7480", "revision": "0xc0"}
MI250 = {"gfx": 90010, "product_name": "AMD Instinct MI250X"}


def uuid(index):
    return f"GPU-{index:x}a5f0c1e-0000-4000-8000-000000000000"


class StandInHost:
    """It starts with no GPU and no driver."""

    def __init__(self, root, monkeypatch):
        self.root = root
        self.driver = None
        self.nvml_error = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
        self._cards = []
        self._slots = 0
        calls = {
            "nvmlInit": lambda: _raise(self.nvml_error),
            "nvmlShutdown": lambda: None,
            "nvmlSystemGetDriverVersion": lambda: self.driver,
            "nvmlDeviceGetCount": lambda: len(self._cards),
            "nvmlDeviceGetHandleByIndex": lambda index: _raise(self._cards[index].error) or self._cards[index],
            "nvmlDeviceGetUUID": lambda card: card.uuid,
            "nvmlDeviceGetName": lambda card: card.name,
            "nvmlDeviceGetCudaComputeCapability": lambda card: card.capability,
            "nvmlDeviceGetMemoryInfo": lambda card: types.SimpleNamespace(total=card.memory),
            "nvmlDeviceGetMigMode": lambda card: _raise(card.mig is None and pynvml.NVML_ERROR_NOT_SUPPORTED) or [1, 1],
            "nvmlDeviceGetMaxMigDeviceCount": lambda card: 7,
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
        self._slots += 1
        folder = f"sys/bus/pci/devices/0000:{self._slots:02x}:00.0"
        self.write(f"{folder}/vendor", {"nvidia": "0x10de", "amd": "0x1002"}[vendor])
        self.write(f"{folder}/class", kind)
        if module:
            (self.root / folder / "driver").symlink_to(f"../../drivers/{module}")
        return self

    def nvidia(self, *models, driver="580.65.06", mig=None, error=None, on_bus=True):
        """`mig` is how many instances each of these cards has; `error` what NVML answers for them."""
        self.driver, self.nvml_error = driver, None
        for name, capability in models:
            about = {"name": name, "capability": capability, "memory": 40 * 2**30, "mig": mig, "error": error}
            self._cards.append(types.SimpleNamespace(uuid=uuid(len(self._cards)), **about))
            if on_bus:
                self.on_bus("nvidia", "nvidia")
                self.write("dev/nvidiactl")
                self.write("sys/module/nvidia/version", driver)
        return self

    def amd(self, *cards, unique_ids=None, driver=None):
        nodes = "sys/devices/virtual/kfd/kfd/topology/nodes"
        self.write(f"{nodes}/0/properties", "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0")
        self.write("dev/kfd")
        names = ["# device_id,\trevision_id,\tproduct_name", "1.0.0", "744C,\tCC,\tAMD Radeon RX 7900 XT"]
        names += ["744C,\tC8,\tAMD Radeon RX 7900 XTX", "7480,\tC0,\tAMD Radeon RX 7600 XT"]
        self.write("usr/share/libdrm/amdgpu.ids", "\n".join(names))
        if driver:
            self.write("sys/module/amdgpu/version", driver)
        for index, card in enumerate(cards):
            unique = unique_ids[index] if unique_ids else 0xABC0 + index
            about = f"simd_count 192\ngfx_target_version {card['gfx']}\ndrm_render_minor {128 + index}"
            self.write(f"{nodes}/{index + 1}/properties", f"{about}\nunique_id {unique}")
            self.write(f"{nodes}/{index + 1}/mem_banks/0/properties", f"heap_type 1\nsize_in_bytes {24 * 2**30}")
            self.write(f"dev/dri/renderD{128 + index}")
            for name in card.keys() - {"gfx"}:
                self.write(f"sys/class/drm/renderD{128 + index}/device/{name}", card[name])
            self.on_bus("amd", "amdgpu", "0x030000")
        return self


def _raise(code):
    if code:
        raise pynvml.NVMLError(code)


def _mig_instance(card, place):
    _raise(place >= card.mig and pynvml.NVML_ERROR_NOT_FOUND)
    return types.SimpleNamespace(uuid=f"MIG-{place}{card.uuid[4:]}", name=f"{card.name} MIG 1g.5gb", memory=5 * 2**30)
