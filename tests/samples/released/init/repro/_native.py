"""The cell's GPU libraries through ctypes, and device memory from HIP or CUDA, whose calls are alike."""

import ctypes
import importlib.util
import os
import re
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

import pytest

TO_DEVICE, TO_HOST = 1, 2


def link(path):
    """Calls then resolve as they do in a linked program, where a preloaded library comes first."""
    ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(None)


def load(name):
    """`libNAME` as this stack uses it: torch's own copy where there is a torch, else the system's."""
    folders = []
    if importlib.util.find_spec("torch"):
        torch = Path(importlib.import_module("torch").__file__).parent
        folders = [torch / "lib", *sorted(torch.parent.glob("nvidia/*/lib"))]
    mapped = [Path(line.split(None, 5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines()]
    bundled = [path for folder in folders for path in sorted(folder.glob(f"lib{name}*"))]
    for path in mapped + bundled:
        if re.fullmatch(rf"lib{name}(-[0-9a-f]{{8}})?\.so[.\d]*", path.name):  # wheels add a hash to what they bundle
            return link(path)

    endings = ["", *(f".{major}" for major in range(20, -1, -1)), ".11.0"]
    for folder in (Path(), Path(os.environ.get("ROCM_PATH") or "/opt/rocm", "lib")):
        for path in (folder / f"lib{name}.so{ending}" for ending in endings):
            try:
                return link(path)
            except OSError as error:
                if not str(error).startswith(f"{path}: cannot open shared object file"):
                    raise  # it is there, and broken
    pytest.skip(f"this stack has no lib{name}")


def bind(library, name, *argtypes, returns=c_int):
    """Without argtypes, ctypes cuts pointers to 32 bits."""
    function = library[name]
    function.argtypes, function.restype = argtypes, returns
    return function


def torch_has_used_a_gpu():
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()


class Runtime:
    """`prefix` is "hip" or "cuda". Leaving the context frees what was allocated."""

    NO_DEVICE = 100

    def __init__(self, prefix):
        self.prefix = prefix
        self.library = load({"hip": "amdhip64", "cuda": "cudart"}[prefix])
        self.allocations = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        while self.allocations:  # unchecked: after a fault these fail too, and would hide it
            bind(self.library, f"{self.prefix}Free", c_void_p)(self.allocations.pop())

    def call(self, name, argtypes, *arguments, allow=()):
        status = bind(self.library, self.prefix + name, *argtypes)(*arguments)
        if status and status not in allow:
            text = bind(self.library, f"{self.prefix}GetErrorString", c_int, returns=c_char_p)(status)
            raise RuntimeError(f"{self.prefix}{name} returned {status}: {text.decode()}")

    def device_count(self):
        count = c_int()
        self.call("GetDeviceCount", [POINTER(c_int)], byref(count), allow=[self.NO_DEVICE])
        return count.value

    def use(self, device):
        self.call("SetDevice", [c_int], device)

    def free_memory(self):
        free, total = c_size_t(), c_size_t()
        self.call("MemGetInfo", [POINTER(c_size_t)] * 2, byref(free), byref(total))
        return free.value

    def allocate(self, size):
        address = c_void_p()
        self.call("Malloc", [POINTER(c_void_p), c_size_t], byref(address), size)
        self.allocations.append(address.value)
        return address.value

    def write(self, address, data):
        self.call("Memcpy", [c_void_p, c_void_p, c_size_t, c_int], address, data, len(data), TO_DEVICE)

    def read(self, address, size):
        data = ctypes.create_string_buffer(size)
        self.call("DeviceSynchronize", [])
        self.call("Memcpy", [c_void_p, c_void_p, c_size_t, c_int], data, address, size, TO_HOST)
        return data.raw

    def capability(self):
        """(major, minor) of the first NVIDIA GPU."""
        major, minor = c_int(), c_int()
        for value, attribute in ((major, 75), (minor, 76)):
            self.call("DeviceGetAttribute", [POINTER(c_int), c_int, c_int], byref(value), attribute, 0)
        return major.value, minor.value
