# repromatrix: needs cuda
"""Launches a kernel with over 4 KB of parameters, which a driver before 530 refuses: "operation not supported".

Transformer Engine's fused amax update passes about 32 KB, the likely cause of NVIDIA/TransformerEngine#1085. This needs
neither it nor torch. The kernel goes to the driver as a cubin, since an old driver would stop at new PTX first.
"""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

import pytest
from _native import Runtime, bind, link, load

pytestmark = pytest.mark.filterwarnings("default")

SOURCE = """
struct Table { unsigned entries[COUNT]; };
extern "C" __global__ void weigh(unsigned long long* total, Table table) {
    *total = 0;
    for (int i = 0; i < COUNT; i++) *total += (i + 1ull) * table.entries[i];
}
"""
NVRTC_INVALID_OPTION = 5


def compile_cubin(count, capability):
    nvrtc = load("nvrtc")
    major, minor, program, size = c_int(), c_int(), c_void_p(), c_size_t()
    nvrtc.nvrtcVersion(byref(major), byref(minor))
    if (major.value, minor.value) < (12, 1) or capability < (7, 0):
        pytest.skip("large kernel parameters need CUDA 12.1 and compute capability 7.0")

    def call(name, *arguments):
        status = nvrtc[name](*arguments)
        if status == NVRTC_INVALID_OPTION:
            pytest.skip(f"NVRTC {major.value}.{minor.value} does not know this GPU")
        assert not status, f"{name} returned {status}"

    options = [b"--gpu-architecture=sm_%d%d" % capability, b"-DCOUNT=%d" % count]
    call("nvrtcCreateProgram", byref(program), SOURCE.encode(), b"weigh.cu", 0, None, None)
    call("nvrtcCompileProgram", program, len(options), (c_char_p * len(options))(*options))
    call("nvrtcGetCUBINSize", program, byref(size))
    cubin = ctypes.create_string_buffer(size.value)
    call("nvrtcGetCUBIN", program, cubin)
    call("nvrtcDestroyProgram", byref(program))
    return cubin


def launch(cubin, *parameters):
    driver = link("libcuda.so.1")

    def call(name, argtypes, *arguments):
        status, text = bind(driver, name, *argtypes)(*arguments), c_char_p()
        if status:
            driver.cuGetErrorString(status, byref(text))
            raise RuntimeError(f"{name} returned {status}: {(text.value or b'unknown error').decode()}")

    module, kernel = c_void_p(), c_void_p()
    call("cuModuleLoadData", [POINTER(c_void_p), c_void_p], byref(module), cubin)
    call("cuModuleGetFunction", [POINTER(c_void_p), c_void_p, c_char_p], byref(kernel), module, b"weigh")
    addresses = (c_void_p * len(parameters))(*map(ctypes.addressof, parameters))
    one_thread = [1] * 6
    call("cuLaunchKernel", [c_void_p, *[c_uint] * 7, *[c_void_p] * 3], kernel, *one_thread, 0, None, addresses, None)


def check_launch(size):
    entries = [(index * 7919) % 65521 for index in range(size // 4)]
    with Runtime("cuda") as cuda:
        cubin = compile_cubin(len(entries), cuda.capability())
        total = cuda.allocate(8)  # this also makes the context that the driver's calls use
        cuda.write(total, bytes(8))
        launch(cubin, c_void_p(total), (c_uint * len(entries))(*entries))
        actual = c_uint64.from_buffer_copy(cuda.read(total, 8)).value
    expected = sum(weight * entry for weight, entry in enumerate(entries, 1))
    assert actual == expected, f"the kernel saw other parameters than were passed: {actual}, expected {expected}"


def test_under_4_kb():
    """The control."""
    check_launch(4000)


@pytest.mark.parametrize("size", [8192, 32000])
def test_over_4_kb(size):
    check_launch(size)
