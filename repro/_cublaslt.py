"""cuBLASLt through ctypes, for one gemm."""

from contextlib import ExitStack
from ctypes import POINTER, Structure, byref, c_float, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p, sizeof

from _native import bind, load

WORKSPACE_BYTES = 32 * 2**20
MOST_SOLUTIONS = 512

# Values of the library's enums.
OPERATION = {"N": 0, "T": 1}
DATATYPE = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 14}
COMPUTE = {"float32": 68, "float64": 70}
TRANSPOSE_A = 3
TRANSPOSE_B = 4
MAX_WORKSPACE = 1
ALIGNMENT_OF_A_TO_D = (5, 6, 7, 8)
SUCCESS = 0
STATUS = {
    1: "NOT_INITIALIZED",
    3: "ALLOC_FAILED",
    7: "INVALID_VALUE",
    8: "ARCH_MISMATCH",
    11: "MAPPING_ERROR",
    13: "EXECUTION_FAILED",
    14: "INTERNAL_ERROR",
    15: "NOT_SUPPORTED",
}

HEURISTIC_ARGUMENTS = [
    c_void_p,  # handle
    c_void_p,  # description
    c_void_p,  # layout of A
    c_void_p,  # layout of B
    c_void_p,  # layout of C
    c_void_p,  # layout of D
    c_void_p,  # preference
    c_int,  # room in the results
    c_void_p,  # results
    POINTER(c_int),  # how many it wrote
]
MATRIX = [c_void_p, c_void_p]  # address, layout
MATMUL_ARGUMENTS = [
    c_void_p,  # handle
    c_void_p,  # description
    c_void_p,  # alpha
    *MATRIX,  # A
    *MATRIX,  # B
    c_void_p,  # beta
    *MATRIX,  # C
    *MATRIX,  # D
    c_void_p,  # algorithm
    c_void_p,  # workspace
    c_size_t,  # size of the workspace
    c_void_p,  # stream
]


class HeuristicResult(Structure):
    _fields_ = (
        ("algorithm", c_uint64 * 8),
        ("workspace", c_size_t),
        ("state", c_int),
        ("waves", c_float),
        ("reserved", c_int * 4),
    )


def status_name(status):
    return f"CUBLAS_STATUS_{STATUS.get(status, status)}"


class CublasLt(ExitStack):
    """The library, set up for the gemm of `operands`. Leaving the context destroys what it made."""

    def __init__(self, operands):
        super().__init__()
        gemm = operands.gemm
        self.library = load("cublasLt")
        self.workspace = operands.runtime.allocate(WORKSPACE_BYTES)
        self.results = (HeuristicResult * MOST_SOLUTIONS)()
        self.handle = self.create("", [])
        self.description = self.create_description(gemm)

        op_a, op_b = gemm.layout
        self.a_layout = self.create_layout(gemm.dtype, gemm.m, gemm.k, gemm.lda, op_a)
        self.b_layout = self.create_layout(gemm.dtype, gemm.k, gemm.n, gemm.ldb, op_b)
        self.c_layout = self.create_layout(gemm.dtype, gemm.m, gemm.n, gemm.ldc)

    def call(self, name, argtypes, *arguments):
        function = bind(self.library, f"cublasLt{name}", *argtypes)
        status = function(*arguments)
        if status != SUCCESS:
            raise RuntimeError(f"cublasLt{name} returned {status_name(status)}")

    def create(self, kind, argtypes, *arguments):
        pointer = c_void_p()
        self.call(f"{kind}Create", [POINTER(c_void_p), *argtypes], byref(pointer), *arguments)
        destroy = bind(self.library, f"cublasLt{kind}Destroy", c_void_p)
        self.callback(destroy, pointer)
        return pointer

    def set(self, kind, target, attribute, value):
        argtypes = [c_void_p, c_int, c_void_p, c_size_t]
        self.call(f"{kind}SetAttribute", argtypes, target, attribute, byref(value), sizeof(value))

    def create_description(self, gemm):
        compute = "float64" if gemm.dtype == "float64" else "float32"
        description = self.create("MatmulDesc", [c_int, c_int], COMPUTE[compute], DATATYPE[compute])
        op_a, op_b = gemm.layout
        self.set("MatmulDesc", description, TRANSPOSE_A, c_int(OPERATION[op_a]))
        self.set("MatmulDesc", description, TRANSPOSE_B, c_int(OPERATION[op_b]))
        return description

    def create_layout(self, dtype, rows, columns, leading_dimension, operation="N"):
        """Describe how a matrix is stored, given its rows and columns after `operation`."""
        if operation == "T":
            rows, columns = columns, rows
        argtypes = [c_int, c_uint64, c_uint64, c_int64]
        return self.create("MatrixLayout", argtypes, DATATYPE[dtype], rows, columns, leading_dimension)

    def create_preference(self, alignment):
        preference = self.create("MatmulPreference", [])
        self.set("MatmulPreference", preference, MAX_WORKSPACE, c_uint64(WORKSPACE_BYTES))
        for attribute in ALIGNMENT_OF_A_TO_D:
            self.set("MatmulPreference", preference, attribute, c_uint32(alignment))
        return preference

    def solutions(self, alignment):
        """Return the usable positions in the heuristic's list.

        Unless it is told the operands' true alignment, the heuristic lists algorithms that are then refused.
        """
        preference = self.create_preference(alignment)
        count = c_int()
        self.call(
            "MatmulAlgoGetHeuristic",
            HEURISTIC_ARGUMENTS,
            self.handle,
            self.description,
            self.a_layout,
            self.b_layout,
            self.c_layout,
            self.c_layout,  # D is C
            preference,
            MOST_SOLUTIONS,
            self.results,
            byref(count),
        )
        positions = range(count.value)
        return [position for position in positions if self.results[position].state == SUCCESS]

    def multiply(self, operands, position):
        """Run one algorithm. Return the name of the status if it is refused, else None."""
        matmul = bind(self.library, "cublasLtMatmul", *MATMUL_ARGUMENTS)
        status = matmul(
            self.handle,
            self.description,
            byref(operands.alpha),
            operands.a,
            self.a_layout,
            operands.b,
            self.b_layout,
            byref(operands.beta),
            operands.c,
            self.c_layout,
            operands.c,  # D is C
            self.c_layout,
            byref(self.results[position].algorithm),
            self.workspace,
            WORKSPACE_BYTES,
            None,  # the default stream
        )
        if status == SUCCESS:
            return None
        return status_name(status)
