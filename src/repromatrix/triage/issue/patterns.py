"""The ways in which a line states a version. Each has an example, which a test holds it to."""

from __future__ import annotations

import re

from repromatrix.triage.issue.facts import Field, Rank

# Every repetition is bounded, or cannot overlap its neighbour, so that no paste makes a search slow.
_NUMBER = r"\d{1,9}"
_TORCH_NUMBER = r"[0-3]\.\d{1,2}(?!\d)(?:\.\d{1,2}(?!\d))?"  # 2.5 or 2.5.1
_PRERELEASE = rf"(?:\.?(?:a|b|rc|dev|post){_NUMBER})*"  # a0 or .dev20240401
_BUILD_TAG = r"(?:\+[a-z0-9]{1,40}(?:[._-][a-z0-9]{1,40}){0,6})?"  # +cu124 or +e000cf0ad9.nv24.10

TORCH_VERSION = _TORCH_NUMBER + _PRERELEASE + _BUILD_TAG
CUDA_VERSION = r"(?:[7-9]|1\d)\.\d(?!\d)"  # 12.4
_PYTHON_VERSION = r"[23]\.\d{1,2}(?!\d)(?:\.\d{1,2}(?!\d))?"  # 3.10 or 3.10.14
_ROCM_VERSION = rf"\d{{1,2}}\.\d{{1,2}}(?!\d)(?:\.{_NUMBER})?"  # 6.2 or 6.2.41134
_DRIVER_VERSION = r"[1-9]\d\d(?![\dA-Za-z])(?:\.\d{1,3}){0,2}"  # 535 or 535.104.05

_TORCH = r"(?:py)?torch"
_ITEM_START = r"(?:^\|? ?|[,;] ?| - )"  # of a line, a table's row or an item in a list
_WORD_START = r"(?<![\w./-])"  # not inside a name or a path
_HINT = r"(?: ?\([^:]{0,80}?\))?"  # (GPU?) or (e.g., 1.0)
_QUOTE = r"['\"]?"
_IS = rf"{_HINT}(?: ?(?:[:|]|==?) ?| (?:is |- )?){_QUOTE}v?"  # between a name and its value: ": ", "==" or " is "
_PRINTS = rf"\)?(?: ?[:=#] ?| is | ){_QUOTE}"  # between code and its value: ") # " or " = "
_VERSION = r"(?:[ _]version)?"
# After a version in a list of packages: nothing, a separator, or a build or a path. Other words make it a sentence.
_ITEM_END = r"(?:$| ?[,;|(]| \S*[_/]\S*|(?<=\+cpu))"


class Pattern:
    """A way to state one field. The regex's first group is the value."""

    def __init__(self, field: Field, rank: Rank, *, example: str, regex: str) -> None:
        self.field = field
        self.rank = rank
        self.example = example
        self.regex = re.compile(regex, re.IGNORECASE | re.ASCII)


# A line gives each field at most once, by the first pattern that fits.
PATTERNS = [
    Pattern(
        Field.TORCH,
        Rank.LABEL,
        example="PyTorch version: 2.5.1+cu124",
        regex=rf"{_ITEM_START}{_TORCH}[ _]version{_IS}(?:{_TORCH}[ =-]*)?({TORCH_VERSION})",
    ),
    Pattern(
        Field.TORCH,
        Rank.LIST,
        example="print(torch.__version__) # 2.5.1",
        regex=rf"torch\.__version__{_PRINTS}({TORCH_VERSION})",
    ),
    Pattern(
        Field.TORCH,
        Rank.LIST,
        example="[pip3] torch==2.5.1",
        regex=rf"^(?:\[\w+\] |\| ?)?{_TORCH}{_IS}({TORCH_VERSION}){_QUOTE}{_ITEM_END}",
    ),
    Pattern(
        Field.TORCH,
        Rank.LIST,
        example="Ubuntu 22.04, torch: 2.5.1 from pip",
        regex=rf"{_ITEM_START}{_TORCH} ?[:|] ?{_QUOTE}v?({TORCH_VERSION})",
    ),
    Pattern(
        Field.TORCH,
        Rank.LIST,
        example="'2.5.1+cu124'",  # alone on its line, only the build tag says that this is torch
        regex=rf"^(?:{_TORCH}-?)?{_QUOTE}(?=\S+\+(?:cu\d|rocm\d|cpu))({TORCH_VERSION}){_QUOTE}$",
    ),
    Pattern(
        Field.TORCH,
        Rank.SENTENCE,
        example="I am on torch 2.5.1 now",
        regex=rf"{_WORD_START}{_TORCH}{_VERSION}(?:{_IS}|-?)({TORCH_VERSION})",
    ),
    Pattern(
        Field.PYTHON,
        Rank.LABEL,
        example="Python version: 3.10.14 (main)",
        regex=rf"{_ITEM_START}python[ _]version{_IS}(?:python ?)?({_PYTHON_VERSION})",
    ),
    Pattern(
        Field.PYTHON,
        Rank.LIST,
        example="| Python | 3.10 |",
        regex=rf"{_ITEM_START}python{_IS}({_PYTHON_VERSION})",
    ),
    Pattern(
        Field.PYTHON,
        Rank.SENTENCE,
        example="my setup is python3.10",
        regex=rf"{_WORD_START}python{_VERSION}(?:{_IS}|-?)({_PYTHON_VERSION})",
    ),
    Pattern(
        Field.CUDA,
        Rank.LABEL,
        example="CUDA used to build PyTorch: 12.4",
        regex=rf"^CUDA used to build PyTorch{_IS}({CUDA_VERSION}|None|N/A)",
    ),
    Pattern(
        Field.CUDA,
        Rank.LIST,
        example="torch.version.cuda = '12.4'",
        regex=rf"torch\.version\.cuda{_PRINTS}({CUDA_VERSION})",
    ),
    Pattern(
        Field.CONDA_BUILD,
        Rank.LIST,
        example="[conda] pytorch 2.0.1 py3.9_cuda11.7_cudnn8.5.0_0",
        regex=rf"^(?:\[conda\] )?pytorch ({TORCH_VERSION} py[\d.]+_cuda{CUDA_VERSION})",
    ),
    Pattern(
        Field.SOME_CUDA,
        Rank.LIST,
        example="CUDA/cuDNN version: 11.3 / 8.2",
        regex=rf"{_ITEM_START}cuda(?: ?/ ?cudnn)?(?: version)?{_IS}(?:cuda[ :-]*v?)?({CUDA_VERSION})",
    ),
    Pattern(
        Field.SOME_CUDA,
        Rank.SENTENCE,
        example="it fails with cuda11.3",
        regex=rf"{_WORD_START}cuda(?: version)?(?:{_IS})?({CUDA_VERSION})",
    ),
    Pattern(
        Field.ROCM,
        Rank.LABEL,
        example="ROCM used to build PyTorch: 6.2.41134-65d174c3e",
        regex=rf"^ROCm(?: SDK)? used to build PyTorch{_IS}({_ROCM_VERSION})",
    ),
    Pattern(
        Field.HIP,
        Rank.LABEL,
        example="HIP used to build PyTorch: 7.14.60850",
        regex=rf"(?:^HIP used to build PyTorch|torch\.version\.hip){_IS}({_ROCM_VERSION})",
    ),
    Pattern(
        Field.SOME_ROCM,
        Rank.LIST,
        example="ROCm version: ROCm 6.2.4",
        regex=rf"{_ITEM_START}rocm(?: version)?{_IS}(?:rocm ?)?({_ROCM_VERSION})",
    ),
    Pattern(
        Field.SOME_ROCM,
        Rank.SENTENCE,
        example="it fails with ROCm 6.2",
        regex=rf"{_WORD_START}rocm(?: version)?{_IS}({_ROCM_VERSION})",
    ),
    Pattern(
        Field.DRIVER,
        Rank.LABEL,
        example="Nvidia driver version: 535.104.05",
        regex=rf"\b(?:driver|kmd)[ _]version{_IS}({_DRIVER_VERSION})",
    ),
    Pattern(
        Field.DRIVER,
        Rank.LIST,
        example="GPU driver: 535",
        regex=rf"{_ITEM_START}(?:(?:nvidia|gpu|cuda) )?driver{_IS}({_DRIVER_VERSION})",
    ),
    Pattern(
        Field.DRIVER,
        Rank.SENTENCE,
        example="our driver is 535.104",
        regex=rf"{_WORD_START}driver{_IS}({_DRIVER_VERSION})",
    ),
    Pattern(
        Field.GPU_USABLE,
        Rank.LIST,
        example="Is CUDA available: True",
        regex=rf"^(?:Is )?CUDA available\??{_IS}(True|False|Yes|No)\b",
    ),
    Pattern(
        Field.GPU_USABLE,
        Rank.LIST,
        example="PyTorch version (GPU?): 2.5.1 (True)",
        regex=r"^PyTorch version \((?:GPU|accelerator)\?\) ?: ?\S+ \((True|False|CUDA|NA)\)",
    ),
    Pattern(
        Field.SYSTEM,
        Rank.LIST,
        example="OS: Microsoft Windows 11",
        regex=rf"^(?:OS|(?:Python )?platform){_HINT} ?:.*?\b(Windows|mac ?OS|Darwin|aarch64|arm64)",
    ),
    Pattern(
        Field.START,
        Rank.LABEL,
        example="Collecting environment information...",
        regex=r"^(Collecting environment information|(?:transformers|diffusers) version ?:)",
    ),
]
