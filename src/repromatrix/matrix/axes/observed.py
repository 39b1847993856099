"""The fields that are only observed. Needs and known issues can ask about them; a matrix cannot declare them."""

from __future__ import annotations

from collections.abc import Sequence

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix.axes.field import Field, Fields
from repromatrix.matrix.axes.gpus import GpuModel, gpu_matches
from repromatrix.matrix.axes.places import HOST_BACKEND
from repromatrix.matrix.axes.spelling import is_plain_version
from repromatrix.matrix.conditions.operators import Operator


class Version(Field):
    def read_in_condition(self, text: str) -> str:
        if not is_plain_version(text):
            raise InputError(f"{text!r} is not a version of {self.name}. Write its numbers, such as {self.name}<4.1.")
        return text


class GpuLibrary(Version):
    on_gpu = True
    tells_headings_apart = True


class Unordered(Field):
    is_ordered = False


class Build(Unordered):
    is_never_masked = True
    explain_rank = 8
    effort = 5


class Archs(Unordered):
    """One or more GPU architectures. It equals each of them."""

    def equals(self, wanted: str, fields: Fields) -> bool:
        return gpu_matches(wanted, None, fields.get(self.name))


class Arch(Archs):
    """The GPUs' own architectures, which are written and ordered as on the `gpu` axis."""

    on_gpu = True
    is_gpu_hardware = True
    is_never_masked = True

    _model = GpuModel()

    def read_in_condition(self, text: str) -> str | None:
        return self._model.read_in_condition(text)

    def can_compare(self, wanted: str) -> bool:
        return self._model.can_compare(wanted)

    def compares(self, op: Operator, wanted: str, fields: Fields) -> bool:
        return self._model.compares(op, wanted, {self.name: fields.get(self.name, "")})


class Card(Unordered):
    """The kernel's names for the AMD cards. It equals the words of each, as `gpu` does."""

    on_gpu = True
    is_gpu_hardware = True
    is_never_masked = True

    def equals(self, wanted: str, fields: Fields) -> bool:
        return gpu_matches(wanted, fields.get(self.name), None)


class GfxOverride(Version):
    on_gpu = True
    is_ordered = False


class Zluda(Unordered):
    on_gpu = True
    absent = "false"
    tells_headings_apart = True

    def read_in_condition(self, text: str) -> str:
        return _one_of(("true", "false"), self.name, text)


class Machine(Unordered):
    tells_headings_apart = True


class Backend(Unordered):
    is_never_masked = True
    tells_headings_apart = True

    def read_in_condition(self, text: str) -> str:
        from repromatrix.backends import BACKENDS

        host_first = sorted(BACKENDS, key=lambda backend: backend != HOST_BACKEND)
        return _one_of(host_first, self.name, text)


def _one_of(choices: Sequence[str], field: str, text: str) -> str:
    word = text.lower()
    if word not in choices:
        advice = did_you_mean(word, choices) or f" Write {' or '.join(choices)}."
        raise InputError(f"{text!r} is not a value for {field}.{advice}")
    return word


# Messages list them in this order, and headings try them in it.
OBSERVED: dict[str, Field] = {
    field.name: field
    for field in (
        Build("build"),
        Arch("arch"),
        GpuLibrary("cublas"),
        GpuLibrary("cublaslt"),
        GpuLibrary("cudnn"),
        GpuLibrary("nccl"),
        GpuLibrary("rocblas"),
        GpuLibrary("hip"),
        GpuLibrary("libcuda"),
        Zluda("zluda"),
        Version("cudart"),
        Version("driver_cuda"),
        Archs("torch_archs"),
        Machine("machine"),
        Version("wine"),
        Backend("backend"),
        Unordered("project"),
        Card("card"),
        GfxOverride("gfx_override"),
    )
}
