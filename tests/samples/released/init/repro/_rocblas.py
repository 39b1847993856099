"""rocBLAS through ctypes."""

import re
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p, create_string_buffer

import pytest
from _native import Runtime, bind, load

OPERATION = {"N": 111, "T": 112}
DATATYPE = {"float16": 150, "float32": 151, "float64": 152, "bfloat16": 168}
BY_SOLUTION_INDEX = 1
DEFAULT_SOLUTION = 0
NO_FLAGS = 0

MATRIX = [c_void_p, c_int, c_int]  # address, type, leading dimension
# Handle, two operations, m, n, k, alpha, A, B, beta, C, D, compute type, algorithm.
GEMM_ARGUMENTS = [c_void_p, *[c_int] * 5, c_void_p, *MATRIX * 2, c_void_p, *MATRIX * 2, c_int, c_int]


class RocBlas:
    """Leaving the context frees its handles and device memory."""

    used = False  # has this process had rocBLAS load any kernels?

    def __init__(self):
        self.library = load("rocblas")  # first, so that the HIP which it links to is the one found next
        self.hip = Runtime("hip")
        self.handles = {}

    def __enter__(self):
        if not self.hip.device_count():  # with no GPU, rocblas_initialize aborts the process
            pytest.skip(f"rocBLAS {'.'.join(map(str, self.version()))} sees no GPU")
        self.use(0)
        return self

    def __exit__(self, *exception):
        for handle in self.handles.values():
            bind(self.library, "rocblas_destroy_handle", c_void_p)(handle)
        self.hip.__exit__(*exception)

    def status_name(self, status):
        return bind(self.library, "rocblas_status_to_string", c_int, returns=c_char_p)(status).decode()

    def call(self, name, argtypes, *arguments):
        status = bind(self.library, name, *argtypes)(*arguments)
        if status:
            raise RuntimeError(f"{name} returned {self.status_name(status)}")

    def version(self):
        """As numbers: compared as text, 10.0 would come before 4.0. A fourth field is a hash, or empty."""
        size = c_size_t()
        self.call("rocblas_get_version_string_size", [POINTER(c_size_t)], byref(size))
        text = create_string_buffer(size.value)
        self.call("rocblas_get_version_string", [c_char_p, c_size_t], text, size)
        return tuple(int(part) for part in text.value.split(b".")[:3] if part.isdigit())

    def architecture(self, device):
        # hipDeviceProp_t changes between releases, so look for the name instead of declaring the layout.
        properties = create_string_buffer(8192)
        self.hip.call("GetDeviceProperties", [c_void_p, c_int], properties, device)
        return re.search(rb"gfx[0-9a-f]+", properties.raw).group().decode()

    def use(self, device):
        self.hip.use(device)
        self.device = device

    def initialize(self):
        RocBlas.used = True
        bind(self.library, "rocblas_initialize", returns=None)()

    def handle(self):
        """A handle belongs to the device that was current when it was made."""
        RocBlas.used = True
        if self.device not in self.handles:
            handle = c_void_p()
            self.call("rocblas_create_handle", [POINTER(c_void_p)], byref(handle))
            self.handles[self.device] = handle
        return self.handles[self.device]

    def arguments(self, operands):
        gemm = operands.gemm
        stored = DATATYPE[gemm.dtype]
        compute = DATATYPE["float64" if gemm.dtype == "float64" else "float32"]
        shape = [*(OPERATION[letter] for letter in gemm.layout), gemm.m, gemm.n, gemm.k]
        a, b, c = [operands.a, stored, gemm.lda], [operands.b, stored, gemm.ldb], [operands.c, stored, gemm.ldc]
        alpha, beta = byref(operands.alpha), byref(operands.beta)
        return [self.handle(), *shape, alpha, *a, *b, beta, *c, *c, compute, BY_SOLUTION_INDEX]

    def solutions(self, operands):
        """Every listed index. Newer releases list negative ones too."""
        name = "rocblas_gemm_ex_get_solutions"
        if not hasattr(self.library, name):
            pytest.skip("rocBLAS lists solutions from ROCm 5.5 on")
        argtypes = [*GEMM_ARGUMENTS, c_uint32, POINTER(c_int), POINTER(c_int)]
        count = c_int()
        self.call(name, argtypes, *self.arguments(operands), NO_FLAGS, None, byref(count))
        indices = (c_int * count.value)()
        self.call(name, argtypes, *self.arguments(operands), NO_FLAGS, indices, byref(count))
        return sorted(indices)

    def multiply(self, operands, index):
        gemm_ex = bind(self.library, "rocblas_gemm_ex", *GEMM_ARGUMENTS, c_int, c_uint32)
        status = gemm_ex(*self.arguments(operands), index, NO_FLAGS)
        return self.status_name(status) if status else None
