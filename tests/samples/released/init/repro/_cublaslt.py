"""cuBLASLt through ctypes, for one gemm."""

from contextlib import ExitStack
from ctypes import POINTER, Structure, byref, c_float, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p, sizeof

from _native import bind, load

OPERATION = {"N": 0, "T": 1}
DATATYPE = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 14}
COMPUTE = {"float32": 68, "float64": 70}
TRANSPOSE_A_AND_B = (3, 4)
MAX_WORKSPACE = 1
ALIGNMENT_OF_A_TO_D = (5, 6, 7, 8)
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
WORKSPACE_BYTES = 32 * 2**20
MOST_SOLUTIONS = 512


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
    """Leaving the context destroys what it made."""

    def __init__(self, operands):
        super().__init__()
        gemm = operands.gemm
        self.library = load("cublasLt")
        self.workspace = operands.runtime.allocate(WORKSPACE_BYTES)
        self.results = (HeuristicResult * MOST_SOLUTIONS)()
        self.handle = self.create("", [])

        compute = "float64" if gemm.dtype == "float64" else "float32"
        self.description = self.create("MatmulDesc", [c_int, c_int], COMPUTE[compute], DATATYPE[compute])
        for attribute, letter in zip(TRANSPOSE_A_AND_B, gemm.layout):
            self.set("MatmulDesc", self.description, attribute, c_int(OPERATION[letter]))

        a = (gemm.m, gemm.k) if gemm.layout[0] == "N" else (gemm.k, gemm.m)
        b = (gemm.k, gemm.n) if gemm.layout[1] == "N" else (gemm.n, gemm.k)
        self.layouts = [
            self.create("MatrixLayout", [c_int, c_uint64, c_uint64, c_int64], DATATYPE[gemm.dtype], *shape)
            for shape in [(*a, gemm.lda), (*b, gemm.ldb), (gemm.m, gemm.n, gemm.ldc)]
        ]

    def call(self, name, argtypes, *arguments):
        status = bind(self.library, f"cublasLt{name}", *argtypes)(*arguments)
        if status:
            raise RuntimeError(f"cublasLt{name} returned {status_name(status)}")

    def create(self, kind, argtypes, *arguments):
        made = c_void_p()
        self.call(f"{kind}Create", [POINTER(c_void_p), *argtypes], byref(made), *arguments)
        self.callback(bind(self.library, f"cublasLt{kind}Destroy", c_void_p), made)
        return made

    def set(self, kind, target, attribute, value):
        argtypes = [c_void_p, c_int, c_void_p, c_size_t]
        self.call(f"{kind}SetAttribute", argtypes, target, attribute, byref(value), sizeof(value))

    def solutions(self, alignment):
        """Positions in the heuristic's list. Unless told the true alignment, it lists some that are then refused."""
        preference = self.create("MatmulPreference", [])
        self.set("MatmulPreference", preference, MAX_WORKSPACE, c_uint64(WORKSPACE_BYTES))
        for attribute in ALIGNMENT_OF_A_TO_D:
            self.set("MatmulPreference", preference, attribute, c_uint32(alignment))
        a, b, c = self.layouts
        count = c_int()
        self.call(
            "MatmulAlgoGetHeuristic",
            [*[c_void_p] * 7, c_int, c_void_p, POINTER(c_int)],
            *(self.handle, self.description, a, b, c, c, preference, MOST_SOLUTIONS, self.results, byref(count)),
        )
        return [position for position in range(count.value) if self.results[position].state == 0]

    def multiply(self, operands, position):
        a, b, c = zip((operands.a, operands.b, operands.c), self.layouts)
        algorithm = byref(self.results[position].algorithm)
        status = bind(self.library, "cublasLtMatmul", *[c_void_p] * 14, c_size_t, c_void_p)(
            *(self.handle, self.description, byref(operands.alpha), *a, *b, byref(operands.beta), *c, *c),
            *(algorithm, self.workspace, WORKSPACE_BYTES, None),
        )
        return status_name(status) if status else None
