"""Which GPU libraries this process has mapped, which copy answers a call, and the version that it gives."""

from __future__ import annotations

import ctypes
import filecmp
import glob
import os
import re
from typing import Any, Callable, NamedTuple

from .native import ask_int, file_identity, loader_list, open_first, read_text, text_of


class Library(NamedTuple):
    stems: tuple[str, ...]  # the X of libX.so
    symbol: str  # a function that only this library has


LIBRARIES = {
    "libcuda": Library(("cuda", "nvcuda"), "cuDriverGetVersion"),
    "cudart": Library(("cudart",), "cudaRuntimeGetVersion"),
    "cublas": Library(("cublas",), "cublasGetProperty"),
    "cublaslt": Library(("cublasLt",), "cublasLtGetProperty"),
    "cudnn": Library(("cudnn",), "cudnnGetVersion"),
    "nccl": Library(("nccl", "rccl"), "ncclGetVersion"),
    "cufft": Library(("cufft",), "cufftGetVersion"),
    "curand": Library(("curand",), "curandGetVersion"),
    "cusolver": Library(("cusolver",), "cusolverGetVersion"),
    "cusparse": Library(("cusparse",), "cusparseGetVersion"),
    "cusparselt": Library(("cusparseLt",), "cusparseLtInit"),
    "nvjitlink": Library(("nvJitLink",), "nvJitLinkVersion"),
    "nvrtc": Library(("nvrtc",), "nvrtcVersion"),
    "hip": Library(("amdhip64",), "hipRuntimeGetVersion"),
    "rocblas": Library(("rocblas",), "rocblas_get_version_string"),
    "hipblaslt": Library(("hipblaslt",), "hipblasLtCreate"),
}
_NAME_OF_STEM = {stem: name for name, library in LIBRARIES.items() for stem in library.stems}
_FILE_NAME = re.compile(r"lib(\w+)(?:-[0-9a-f]{8})?\.so[.\d]*$")  # wheels add a hash to what they bundle
_DEFAULTS = {"cuda": ("cudart", "cublas", "cublaslt", "cudnn", "nccl"), "rocm": ("rocblas", "hip")}
_NEWEST_SONAME = 20
_RTLD_DI_LINKMAP = 2


def mapped() -> dict[str, list[str]]:
    paths = {
        line[line.index("/") :] for line in read_text("/proc/self/maps").splitlines() if ".so" in line and "/" in line
    }
    found: dict[str, list[str]] = {}
    for path in sorted(paths):
        name = _library_named(os.path.basename(path))
        if name:
            found.setdefault(name, []).append(path)
    return found


def in_use(loaded: dict[str, list[str]]) -> dict[str, str]:
    """Calls go to the first copy in the process's global scope, where a preloaded one comes before torch's own."""
    return {name: _file_that_defines(LIBRARIES[name].symbol) or paths[0] for name, paths in loaded.items()}


def handle(name: str) -> ctypes.CDLL | None:
    """The copy in use, if the library is mapped already."""
    path = in_use(mapped()).get(name)
    return open_first([path]) if path else None


def load_defaults(vendor: str) -> None:
    """With no torch to load them, the libraries under test are those that the loader finds by name."""
    for name in _DEFAULTS[vendor]:
        if name not in mapped():
            file = f"lib{LIBRARIES[name].stems[0]}.so"
            names = [file, *(f"{file}.{major}" for major in range(_NEWEST_SONAME, -1, -1)), f"{file}.11.0"]
            rocm = os.path.join(os.environ.get("ROCM_PATH") or "/opt/rocm", "lib")
            open_first([*names, *(os.path.join(rocm, name) for name in names)])


def versions(files: dict[str, str]) -> dict[str, str | None]:
    """None of these calls needs a driver or a handle."""
    found = {}
    for name, ask in _ASK_VERSION.items():
        library = open_first([files[name]]) if name in files else None
        if library is not None:
            found[name] = ask(library)
    return found


def stray_cublas(files: dict[str, str], providers: dict[str, list[str]]) -> dict[str, Any]:
    """Corrections for a libcublas that did not come with the libcublasLt in use.

    Asked for its version, libcublas passes on libcublasLt's answer, so the two never seem to differ. Its own version
    is only in its file's name, and only as the toolkit names it: libcublas.so.13.0.0.19.
    """
    if "cublas" not in files or "cublaslt" not in files:
        return {}
    cublas, cublaslt = files["cublas"], files["cublaslt"]
    own, other = _version_in_name(cublas), _version_in_name(cublaslt)
    if own and other:
        is_pair = own == other
    elif os.path.dirname(cublas) == os.path.dirname(cublaslt):
        is_pair = providers["cublas"] == providers["cublaslt"]
    else:
        beside = glob.glob(os.path.join(glob.escape(os.path.dirname(cublaslt)), "libcublas.so*"))
        is_pair = any(os.path.exists(file) and filecmp.cmp(file, cublas, shallow=False) for file in beside)
    return {} if is_pair else {"cublas": own, "cublas_mixed": True}


def _version_in_name(path: str) -> str | None:
    match = re.search(r"\.so\.(\d+\.\d+\.\d+)[.\d]*$", path)
    return match[1] if match else None


def preloaded() -> list[tuple[str, str]]:
    """Each entry of LD_PRELOAD and its file. That is empty where the loader could not load it, and went on without."""
    return [(entry, _loaded_from(entry)) for entry in loader_list("LD_PRELOAD")]


class _LinkMap(ctypes.Structure):
    _fields_ = (("base", ctypes.c_void_p), ("file", ctypes.c_char_p))


def _loaded_from(entry: str) -> str:
    """An entry may be a bare name, or hold $LIB, so only the loader knows the file."""
    try:
        library = ctypes.c_void_p(ctypes.CDLL(entry, mode=os.RTLD_NOLOAD)._handle)
    except OSError:
        return ""
    link = ctypes.POINTER(_LinkMap)()
    failed = ctypes.CDLL(None).dlinfo(library, _RTLD_DI_LINKMAP, ctypes.byref(link))
    return entry if failed else os.fsdecode(link.contents.file)


def offered_by_library_path(loaded: dict[str, list[str]]) -> dict[str, bool]:
    """For each loaded library that the first folder of LD_LIBRARY_PATH also holds, whether that copy was taken."""
    folder = os.environ.get("LD_LIBRARY_PATH", "").partition(":")[0]
    try:
        files = sorted(os.listdir(folder))
    except OSError:
        return {}
    taken: dict[str, bool] = {}
    for file in files:
        name = _library_named(file)
        if name in loaded:
            is_mapped = file_identity(os.path.join(folder, file)) in map(file_identity, loaded[name])
            taken[name] = taken.get(name, False) or is_mapped
    return taken


def _library_named(file: str) -> str:
    match = _FILE_NAME.match(file)
    return _NAME_OF_STEM.get(match[1], "") if match else ""


class _SymbolInfo(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("at", ctypes.c_void_p),
    )


def _file_that_defines(symbol: str) -> str | None:
    process, info = ctypes.CDLL(None), _SymbolInfo()
    function = getattr(process, symbol, None)
    if function is None or not process.dladdr(function, ctypes.byref(info)):
        return None
    return os.path.realpath(os.fsdecode(info.file))


def _by_property(function: str) -> Callable[[ctypes.CDLL], str | None]:
    def ask(library: ctypes.CDLL) -> str | None:
        parts = [ask_int(library, function, part) for part in range(3)]  # major, minor, patch
        return None if None in parts else ".".join(map(str, parts))

    return ask


def _nccl(library: ctypes.CDLL) -> str | None:
    code = ask_int(library, "ncclGetVersion")
    if not code:
        return None
    major, rest = divmod(code, 10000 if code >= 10000 else 1000)  # a digit was added in 2.9
    return f"{major}.{rest // 100}.{rest % 100}"


def _rocblas(library: ctypes.CDLL) -> str | None:
    text = ctypes.create_string_buffer(256)
    call = getattr(library, "rocblas_get_version_string", None)
    if call is None or call(text, ctypes.c_size_t(len(text))) != 0:
        return None
    match = re.match(r"\d+(\.\d+){0,2}", text_of(text))  # a fourth field is a hash
    return match[0] if match else None


_ASK_VERSION = {
    "cublas": _by_property("cublasGetProperty"),
    "cublaslt": _by_property("cublasLtGetProperty"),
    "cudnn": _by_property("cudnnGetProperty"),
    "nccl": _nccl,
    "rocblas": _rocblas,
}
