"""A fact: one thing that one line of a report says."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from repromatrix.incell.wire import TextEnum


class Rank(IntEnum):
    """How far a fact is trusted."""

    SENTENCE = 1  # words in a sentence
    LIST = 2  # a short label, or a list of packages
    LABEL = 3  # a tool's own label


class Field(TextEnum):
    """What a fact is about."""

    TORCH = "torch"
    OTHER_TORCH = "other torch"  # from a less trusted line than the text's best, such as a list of packages
    PYTHON = "python"
    CUDA = "cuda"  # the one that torch was built with
    SOME_CUDA = "some cuda"  # perhaps only a toolkit on the host
    CONDA_BUILD = "conda build"  # 2.0.1 py3.9_cuda11.7
    ROCM = "rocm"  # the one that torch was built with
    HIP = "hip"
    SOME_ROCM = "some rocm"
    DRIVER = "driver"
    GPU = "gpu"  # a name with no index
    GPUS = "gpus"
    ARCH = "arch"
    GPU_USABLE = "gpu usable"
    SYSTEM = "system"  # only one that is not Linux on x86
    START = "start"  # the first line of a tool's output


@dataclass(frozen=True)
class NumberedGpu:
    """The subject of a line such as "GPU 1: Tesla T4". Each index is a subject of its own."""

    index: int

    def __str__(self) -> str:
        return f"gpu {self.index}"


Subject = Field | NumberedGpu


@dataclass(frozen=True)
class Fact:
    subject: Subject
    value: str
    rank: Rank
