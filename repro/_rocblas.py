"""rocBLAS through ctypes."""

import re
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p, create_string_buffer

import pytest
from _native import Runtime, bind, load

ARCHITECTURE = re.compile(rb"gfx[0-9a-f]+")
PROPERTIES_BYTES = 8192  # more than hipDeviceProp_t needs

# Values of the library's enums.
OPERATION = {"N": 111, "T": 112}
DATATYPE = {"float16": 150, "float32": 151, "float64": 152, "bfloat16": 168}
BY_SOLUTION_INDEX = 1
DEFAULT_SOLUTION = 0
NO_FLAGS = 0
SUCCESS = 0

MATRIX = [c_void_p, c_int, c_int]  # address, type, leading dimension
GEMM_ARGUMENTS = [
    c_void_p,  # handle
    c_int,  # operation on A
    c_int,  # operation on B
    c_int,  # m
    c_int,  # n
    c_int,  # k
    c_void_p,  # alpha
    *MATRIX,  # A
    *MATRIX,  # B
    c_void_p,  # beta
    *MATRIX,  # C
    *MATRIX,  # D
    c_int,  # compute type
    c_int,  # algorithm
]


class RocBlas:
    """The library and its HIP runtime. Leaving the context frees its handles and device memory."""

    used = False  # has this process had rocBLAS load any kernels?

    def __init__(self):
        self.library = load("rocblas")  # first, so that the HIP which it links to is the one found next
        self.hip = Runtime("hip")
        self.handles = {}

    def __enter__(self):
        if not self.hip.device_count():  # with no GPU, rocblas_initialize aborts the process
            version = ".".join(map(str, self.version()))
            pytest.skip(f"rocBLAS {version} sees no GPU")
        self.use(0)
        return self

    def __exit__(self, *exception):
        if self.handles and self.hip.has_faulted():
            return  # destroying a handle would abort the process, and hide the fault
        for handle in self.handles.values():
            destroy = bind(self.library, "rocblas_destroy_handle", c_void_p)
            destroy(handle)
        self.hip.__exit__(*exception)

    def status_name(self, status):
        to_string = bind(self.library, "rocblas_status_to_string", c_int, returns=c_char_p)
        return to_string(status).decode()

    def call(self, name, argtypes, *arguments):
        function = bind(self.library, name, *argtypes)
        status = function(*arguments)
        if status != SUCCESS:
            raise RuntimeError(f"{name} returned {self.status_name(status)}")

    def version(self):
        """Return the version as numbers. Compared as text, 10.0 would come before 4.0."""
        size = c_size_t()
        self.call("rocblas_get_version_string_size", [POINTER(c_size_t)], byref(size))
        text = create_string_buffer(size.value)
        self.call("rocblas_get_version_string", [c_char_p, c_size_t], text, size)
        fields = text.value.split(b".")[:3]  # a fourth is a hash, or empty
        return tuple(int(field) for field in fields if field.isdigit())

    def architecture(self, device):
        # hipDeviceProp_t changes between releases, so look for the name instead of declaring the layout.
        properties = create_string_buffer(PROPERTIES_BYTES)
        self.hip.call("GetDeviceProperties", [c_void_p, c_int], properties, device)
        return ARCHITECTURE.search(properties.raw).group().decode()

    def use(self, device):
        self.hip.use(device)
        self.device = device

    def initialize(self):
        RocBlas.used = True
        rocblas_initialize = bind(self.library, "rocblas_initialize", returns=None)
        rocblas_initialize()

    def handle(self):
        """Return the current device's handle. A handle belongs to the device that was current when it was made."""
        RocBlas.used = True
        if self.device not in self.handles:
            handle = c_void_p()
            self.call("rocblas_create_handle", [POINTER(c_void_p)], byref(handle))
            self.handles[self.device] = handle
        return self.handles[self.device]

    def arguments(self, operands):
        """Return the values of GEMM_ARGUMENTS."""
        gemm = operands.gemm
        op_a, op_b = gemm.layout
        compute = "float64" if gemm.dtype == "float64" else "float32"
        stored_type = DATATYPE[gemm.dtype]
        a = [operands.a, stored_type, gemm.lda]
        b = [operands.b, stored_type, gemm.ldb]
        c = [operands.c, stored_type, gemm.ldc]
        return [
            self.handle(),
            OPERATION[op_a],
            OPERATION[op_b],
            gemm.m,
            gemm.n,
            gemm.k,
            byref(operands.alpha),
            *a,
            *b,
            byref(operands.beta),
            *c,
            *c,  # D is C
            DATATYPE[compute],
            BY_SOLUTION_INDEX,
        ]

    def solutions(self, operands):
        """Return every listed index. Newer releases list negative ones too."""
        name = "rocblas_gemm_ex_get_solutions"
        if not hasattr(self.library, name):
            pytest.skip("rocBLAS lists solutions from ROCm 5.5 on")
        argtypes = [*GEMM_ARGUMENTS, c_uint32, POINTER(c_int), POINTER(c_int)]
        arguments = self.arguments(operands)

        count = c_int()
        self.call(name, argtypes, *arguments, NO_FLAGS, None, byref(count))  # given no list, it only counts
        indices = (c_int * count.value)()
        self.call(name, argtypes, *arguments, NO_FLAGS, indices, byref(count))
        return sorted(indices)

    def multiply(self, operands, index):
        """Run one solution. Return the name of the status if it is refused, else None."""
        gemm_ex = bind(self.library, "rocblas_gemm_ex", *GEMM_ARGUMENTS, c_int, c_uint32)
        status = gemm_ex(*self.arguments(operands), index, NO_FLAGS)
        if status == SUCCESS:
            return None
        return self.status_name(status)
