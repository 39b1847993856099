"""The `cuda` and `rocm` axes.

Pasted matrices put either toolkit's build under either key, so each reads the other's too: `cuda: rocm6.1` gives the
value "rocm6.1", which `under_its_toolkit` then moves.
"""

from __future__ import annotations

import re

from repromatrix.errors import InputError
from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes import spelling
from repromatrix.matrix.axes.base import Axis, Check, Word
from repromatrix.matrix.axes.field import Fields, Numbers
from repromatrix.matrix.axes.gpus import has_gpu
from repromatrix.matrix.axes.spelling import CPU, NUMBER
from repromatrix.util import versions

TOOLKITS = ("cuda", "rocm")

_NO_ACCELERATOR = (CPU, "none", "cpuonly", "false", "no")
_CUDA_MAJOR = r"(?P<major>[7-9]|1[0-9])"
_CUDA_VERSION = re.compile(rf"{_CUDA_MAJOR}(\.[0-9]{{1,2}}(\.{NUMBER})?)?")
_CUDA_WITHOUT_DOT = re.compile(rf"{_CUDA_MAJOR}(?P<minor>[0-9])")  # 124, as in cu124
_CUDA_WITH_A_TAG = re.compile(rf"{_CUDA_MAJOR}\.(?P<minor>[0-9])")  # 12.4 has the tag cu124; 12.10 has none
_CUDA_PREFIX = re.compile(r"cu(da)?[0-9]")
_ROCM_VERSION = re.compile(r"[0-9]{1,2}(\.[0-9]{1,2}){0,2}")
_ROCM_WITHOUT_DOTS = re.compile(r"[2-9][0-9]{1,2}")


class Runtime(Axis):
    on_gpu = True
    absent = CPU
    is_build_argument = True
    is_never_masked = True
    has_heading_row = False

    def id_word(self, value: str) -> Word:
        return Word(self.name + spelling.slug(value), spelling.is_plain_version(value))

    def equals(self, wanted: str, fields: Fields) -> bool:
        if wanted == CPU:
            return is_cpu(fields)
        return super().equals(wanted, fields)


class Cuda(Runtime):
    name = "cuda"
    label = "CUDA"
    aliases = ("cudatoolkit", "toolkit_short", "suffix")  # a suffix holds cu118, rocm6.1 or cpu
    position = 3
    explain_rank = 3
    effort = 3

    def normalise(self, text: str) -> str:
        if text.lower() in _NO_ACCELERATOR:
            return CPU
        if text.lower().startswith("rocm"):
            return f"rocm{_rocm_version(text)}"
        return _cuda_version(text)

    def id_word(self, value: str) -> Word:
        if tag := _CUDA_WITH_A_TAG.fullmatch(value):
            return Word(f"cu{tag['major']}{tag['minor']}", is_exact=True)
        return super().id_word(value)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        return self.check_version(declared, observed.get("cuda"))

    def _at_written_precision(self, actual: str, wanted: str, fields: Fields) -> tuple[Numbers, Numbers]:
        if wanted.count(".") > 1 and len(versions.parts(actual)) == 2 and "torch" in fields:
            wanted = versions.minor_of(wanted)  # a build of torch has no third part, so 12.4.1 can only mean 12.4
        return super()._at_written_precision(actual, wanted, fields)


class Rocm(Runtime):
    name = "rocm"
    label = "ROCm"
    position = 4
    explain_rank = 4
    effort = 4

    def normalise(self, text: str) -> str:
        if text.lower() in _NO_ACCELERATOR:
            return CPU
        if _CUDA_PREFIX.match(text.lower()):
            return f"cuda{_cuda_version(text)}"
        return _rocm_version(text)

    def check(self, declared: str, observed: ObservedStack) -> Check:
        return self.check_version(declared, observed.get("rocm"))


def under_its_toolkit(axis: str, value: str) -> tuple[str, str]:
    """Return ("rocm", "6.1") for the value "rocm6.1" on the cuda axis. Anything else is returned as it is."""
    if axis in TOOLKITS:
        for toolkit in TOOLKITS:
            if value.startswith(toolkit):
                return toolkit, value.removeprefix(toolkit)
    return axis, value


def is_cpu(fields: Fields) -> bool:
    """Whether the condition `cpu` holds."""
    if fields.get("cuda") == CPU:
        return True
    return "cuda" not in fields and fields.get("rocm", CPU) == CPU and not has_gpu(fields)


def _cuda_version(text: str) -> str:
    version = spelling.bare_version(text, "cuda", "cu")
    if without_dot := _CUDA_WITHOUT_DOT.fullmatch(version):
        version = f"{without_dot['major']}.{without_dot['minor']}"
    if not _CUDA_VERSION.fullmatch(version):
        raise spelling.bad_value("cuda", text, "12.4, cu124 or cpu", words=(CPU,))
    return version


def _rocm_version(text: str) -> str:
    version = spelling.bare_version(text, "rocm")
    if _ROCM_WITHOUT_DOTS.fullmatch(version):
        raise InputError(f"ROCm versions keep their dots, and {text!r} has none. Did you mean '{'.'.join(version)}'?")
    if not _ROCM_VERSION.fullmatch(version):
        raise spelling.bad_value("rocm", text, "6.2.4, rocm6.2 or cpu", words=(CPU,))
    return version
