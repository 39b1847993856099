"""The cell's GPU libraries through ctypes, and device memory from HIP or CUDA, whose calls are alike."""

import ctypes
import importlib.util
import os
import re
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

import pytest

# As the file is collected, and so once for all its tests. This also maps torch's libraries.
torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None

ON_WINDOWS = sys.platform == "win32"
CUDA_DRIVER = "nvcuda.dll" if ON_WINDOWS else "libcuda.so.1"
RUNTIME_LIBRARY = {"hip": "amdhip64", "cuda": "cudart"}
NEWEST_MAJOR_VERSION = 20  # where the search for libNAME.so.MAJOR starts

# Values of cudaMemcpyKind and hipMemcpyKind.
TO_DEVICE = 1
TO_HOST = 2
# Values of cudaDeviceAttr.
CAPABILITY_MAJOR = 75
CAPABILITY_MINOR = 76


def link(path):
    """Load a library so that calls resolve as they do in a linked program, where a preloaded library comes first."""
    if ON_WINDOWS:  # which has no global scope
        return ctypes.CDLL(str(path))
    ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(None)


def load(name):
    """Load `libNAME` as this stack uses it: torch's own copy where there is a torch, else the system's."""
    if ON_WINDOWS:
        return load_dll(name)
    bundled = bundled_with_torch(name)
    # Wheels add a hash to what they bundle: libcudart-d0da41ae.so.11.0
    file_name = re.compile(rf"lib{name}(-[0-9a-f]{{8}})?\.so[.\d]*")
    for path in mapped_files() + bundled:
        if file_name.fullmatch(path.name):
            return link(path)

    for path in system_candidates(name):
        try:
            return link(path)
        except OSError as error:
            is_absent = str(error).startswith(f"{path}: cannot open shared object file")
            if not is_absent:
                raise  # it is there, and broken
    pytest.skip(f"this stack has no lib{name}")


def load_dll(name):
    """Load such a file as cublasLt64_11.dll, nvrtc64_112_0.dll, amdhip64_6.dll or rocblas.dll."""
    file_name = re.compile(rf"{name}((64)?(_\d+)+)?\.dll", re.IGNORECASE)
    folders = [Path(torch.__file__).parent / "lib"] if torch else []
    folders += [Path(os.environ[toolkit], "bin") for toolkit in ("CUDA_PATH", "HIP_PATH") if toolkit in os.environ]
    folders += map(Path, filter(None, os.get_exec_path()))
    for folder in folders:
        for path in sorted(folder.glob(f"{name}*.dll"), reverse=True):
            if file_name.fullmatch(path.name):
                return link(path)
    pytest.skip(f"this stack has no {name} DLL")


def bundled_with_torch(name):
    """Return the files named `libNAME*` that were installed with torch."""
    if torch is None:
        return []
    torch_folder = Path(torch.__file__).parent
    nvidia_folders = sorted(torch_folder.parent.glob("nvidia/*/lib"))
    files = []
    for folder in [torch_folder / "lib", *nvidia_folders]:
        files += sorted(folder.glob(f"lib{name}*"))
    return files


def mapped_files():
    """Return the files that this process has mapped, which include every library that it has loaded."""
    files = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        # The fields are: address, permissions, offset, device, inode and path.
        *_, path = line.split(maxsplit=5)
        files.append(Path(path))
    return files


def system_candidates(name):
    """Return the paths to try: bare names, which the loader searches for, and then ROCm's own folder."""
    names = [f"lib{name}.so"]
    for major in reversed(range(NEWEST_MAJOR_VERSION + 1)):
        names.append(f"lib{name}.so.{major}")
    names.append(f"lib{name}.so.11.0")  # CUDA 11's runtime

    rocm = Path(os.environ.get("ROCM_PATH") or "/opt/rocm")
    bare = [Path(file) for file in names]
    in_rocm = [rocm / "lib" / file for file in names]
    return bare + in_rocm


def bind(library, name, *argtypes, returns=c_int):
    """Return a C function with its types declared. Without argtypes, ctypes cuts pointers to 32 bits."""
    function = library[name]
    function.argtypes = argtypes
    function.restype = returns
    return function


def torch_has_used_a_gpu():
    return torch is not None and torch.cuda.is_initialized()


class Runtime:
    """The HIP or CUDA runtime: `prefix` is "hip" or "cuda". Leaving the context frees what was allocated."""

    NO_DEVICE = 100

    def __init__(self, prefix):
        self.prefix = prefix
        self.library = load(RUNTIME_LIBRARY[prefix])
        self.allocations = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        while self.allocations:
            free = bind(self.library, f"{self.prefix}Free", c_void_p)
            free(self.allocations.pop())  # unchecked: after a fault this fails too, and would hide the fault

    def call(self, name, argtypes, *arguments, allow=()):
        function = bind(self.library, self.prefix + name, *argtypes)
        status = function(*arguments)
        if status and status not in allow:
            raise RuntimeError(f"{self.prefix}{name} returned {status}: {self.error_text(status)}")

    def error_text(self, status):
        get_error_string = bind(self.library, f"{self.prefix}GetErrorString", c_int, returns=c_char_p)
        return get_error_string(status).decode()

    def has_faulted(self):
        """Whether a kernel has faulted, after which every call fails."""
        synchronize = bind(self.library, f"{self.prefix}DeviceSynchronize")
        return synchronize() != 0

    def device_count(self):
        count = c_int()
        self.call("GetDeviceCount", [POINTER(c_int)], byref(count), allow=[self.NO_DEVICE])
        return count.value

    def use(self, device):
        self.call("SetDevice", [c_int], device)

    def free_memory(self):
        free = c_size_t()
        total = c_size_t()
        self.call("MemGetInfo", [POINTER(c_size_t), POINTER(c_size_t)], byref(free), byref(total))
        return free.value

    def allocate(self, size):
        address = c_void_p()
        self.call("Malloc", [POINTER(c_void_p), c_size_t], byref(address), size)
        self.allocations.append(address.value)
        return address.value

    def write(self, address, data):
        self.copy(address, data, len(data), TO_DEVICE)

    def read(self, address, size):
        data = ctypes.create_string_buffer(size)
        self.call("DeviceSynchronize", [])
        self.copy(data, address, size, TO_HOST)
        return data.raw

    def copy(self, target, origin, size, direction):
        self.call("Memcpy", [c_void_p, c_void_p, c_size_t, c_int], target, origin, size, direction)

    def capability(self):
        """Return (major, minor) of the first NVIDIA GPU."""
        major = self.attribute(CAPABILITY_MAJOR)
        minor = self.attribute(CAPABILITY_MINOR)
        return major, minor

    def attribute(self, attribute, device=0):
        value = c_int()
        self.call("DeviceGetAttribute", [POINTER(c_int), c_int, c_int], byref(value), attribute, device)
        return value.value
