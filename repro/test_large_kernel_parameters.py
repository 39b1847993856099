# repromatrix: needs cuda
"""Launches a kernel with over 4 KB of parameters, which a driver before 530 refuses: "operation not supported".

Transformer Engine's fused amax update passes about 32 KB, the likely cause of NVIDIA/TransformerEngine#1085. This needs
neither it nor torch. The kernel goes to the driver as a cubin, since an old driver would stop at new PTX first.
"""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p, sizeof

import pytest
from _native import CUDA_DRIVER, Runtime, bind, link, load

pytestmark = pytest.mark.filterwarnings("default")

SOURCE = """
struct Table { unsigned entries[COUNT]; };
extern "C" __global__ void weigh(unsigned long long* total, Table table) {
    *total = 0;
    for (int i = 0; i < COUNT; i++) *total += (i + 1ull) * table.entries[i];
}
"""
NVRTC_INVALID_OPTION = 5

DIMENSIONS = [c_uint, c_uint, c_uint]
LAUNCH_ARGUMENTS = [
    c_void_p,  # kernel
    *DIMENSIONS,  # blocks in the grid
    *DIMENSIONS,  # threads in a block
    c_uint,  # bytes of shared memory
    c_void_p,  # stream
    c_void_p,  # addresses of the parameters
    c_void_p,  # extra options
]


def compile_cubin(count, capability):
    nvrtc = load("nvrtc")
    major = c_int()
    minor = c_int()
    nvrtc.nvrtcVersion(byref(major), byref(minor))
    if (major.value, minor.value) < (12, 1) or capability < (7, 0):
        pytest.skip("large kernel parameters need CUDA 12.1 and compute capability 7.0")

    def call(name, *arguments):
        status = nvrtc[name](*arguments)
        if status == NVRTC_INVALID_OPTION:
            pytest.skip(f"NVRTC {major.value}.{minor.value} does not know this GPU")
        assert not status, f"{name} returned {status}"

    program = c_void_p()
    no_headers = (0, None, None)  # their count, texts and names
    call("nvrtcCreateProgram", byref(program), SOURCE.encode(), b"weigh.cu", *no_headers)

    options = [b"--gpu-architecture=sm_%d%d" % capability, b"-DCOUNT=%d" % count]
    option_array = (c_char_p * len(options))(*options)
    call("nvrtcCompileProgram", program, len(options), option_array)

    size = c_size_t()
    call("nvrtcGetCUBINSize", program, byref(size))
    cubin = ctypes.create_string_buffer(size.value)
    call("nvrtcGetCUBIN", program, cubin)
    call("nvrtcDestroyProgram", byref(program))
    return cubin


def launch(cubin, *parameters):
    """Run the kernel on one thread."""
    driver = link(CUDA_DRIVER)

    def call(name, argtypes, *arguments):
        function = bind(driver, name, *argtypes)
        status = function(*arguments)
        if status:
            text = c_char_p()
            driver.cuGetErrorString(status, byref(text))
            reason = text.value or b"unknown error"
            raise RuntimeError(f"{name} returned {status}: {reason.decode()}")

    module = c_void_p()
    call("cuModuleLoadData", [POINTER(c_void_p), c_void_p], byref(module), cubin)
    kernel = c_void_p()
    call("cuModuleGetFunction", [POINTER(c_void_p), c_void_p, c_char_p], byref(kernel), module, b"weigh")

    addresses = [ctypes.addressof(parameter) for parameter in parameters]
    address_array = (c_void_p * len(addresses))(*addresses)
    grid = (1, 1, 1)
    block = (1, 1, 1)
    call("cuLaunchKernel", LAUNCH_ARGUMENTS, kernel, *grid, *block, 0, None, address_array, None)


def check_launch(size):
    count = size // sizeof(c_uint)
    entries = [(index * 7919) % 65521 for index in range(count)]  # two primes, so that no entry repeats
    table = (c_uint * count)(*entries)
    total_size = sizeof(c_uint64)

    with Runtime("cuda") as cuda:
        cubin = compile_cubin(count, cuda.capability())
        total = cuda.allocate(total_size)  # this also makes the context that the driver's calls use
        cuda.write(total, bytes(total_size))
        launch(cubin, c_void_p(total), table)
        total_bytes = cuda.read(total, total_size)

    actual = c_uint64.from_buffer_copy(total_bytes).value
    expected = sum(weight * entry for weight, entry in enumerate(entries, start=1))
    assert actual == expected, f"the kernel saw other parameters than were passed: {actual}, expected {expected}"


def test_under_4_kb():
    """The control."""
    check_launch(4000)


@pytest.mark.parametrize("size", [8192, 32000])
def test_over_4_kb(size):
    check_launch(size)
