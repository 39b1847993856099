import html
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.paths import SAMPLES_FOLDER

from repromatrix.errors import InputError
from repromatrix.triage.issue.blocks import MOST_BLOCKS
from repromatrix.triage.issue.paste import text_of
from repromatrix.triage.issue.reported import read_stacks

SAMPLES = SAMPLES_FOLDER / "reports"
VALUES = json.loads((SAMPLES / "values.json").read_text())


def stacks_in(text):
    """Return the axes that the text gives for each stack."""
    stacks = []
    for stack in read_stacks(text):
        stacks.append({axis: value for axis, value in stack.axes().items() if value})
    return stacks


def collect_env(torch="2.4.1+cu121", cuda="12.1", python="3.10.14", driver="535.161.08", gpus=2, gpu="NVIDIA L40S"):
    listing = "".join(f"\nGPU {index}: {gpu}" for index in range(gpus))
    return f"""Collecting environment information...
PyTorch version: {torch}
Is debug build: False
CUDA used to build PyTorch: {cuda}
ROCM used to build PyTorch: N/A

OS: Ubuntu 22.04.4 LTS (x86_64)
CMake version: version 3.22.1

Python version: {python} (main, Mar 21 2024, 16:24:04) [GCC 11.2.0] (64-bit runtime)
Python platform: Linux-5.15.0-x86_64-with-glibc2.35
Is CUDA available: True
CUDA runtime version: 11.5.119
GPU models and configuration: {listing}

Nvidia driver version: {driver}
cuDNN version: Could not collect

Versions of relevant libraries:
[pip3] pytorch-lightning==2.2.5
[pip3] torch=={torch}
[pip3] torchvision==0.19.1
[conda] cudatoolkit               11.3.1               h2bc3f7f_2
"""


@pytest.mark.parametrize("name", VALUES)
def test_a_sample_gives_its_recorded_values(name):
    (stack,) = read_stacks(text_of((SAMPLES / name).read_bytes()))
    assert stack.as_json() == {"format": 1, **VALUES[name]}


SMI = """\
| NVIDIA-SMI 550.54.15              Driver Version: 550.54.15      CUDA Version: 12.4     |
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
|=========================================+========================+======================|
|   0  NVIDIA A10G                    On  |   00000000:00:1B.0 Off |                    0 |
|  0%   31C    P8             15W /  300W |       0MiB /  23028MiB |      0%      Default |
|   1  NVIDIA A10G                    Off |   00000000:00:1C.0 Off |                    0 |
| Processes:                                                                              |
|    0   N/A  N/A      4242      C   python3.10                                    512MiB |
"""
KINDS = {
    "vllm": (
        """INFO 06-02 [__init__.py:243] Automatically detected platform cuda.
==============================
       PyTorch Info
==============================
PyTorch version              : 2.7.0+cu126
CUDA used to build PyTorch   : 12.6
ROCM used to build PyTorch   : N/A
Python version               : 3.12.10 (main, Apr  9 2025, 08:55:05) [GCC 11.4.0] (64-bit runtime)
CUDA runtime version         : 12.8.93
GPU models and configuration :
GPU 0: NVIDIA H100 80GB HBM3
  MIG 3g.40gb     Device  0:
GPU 1: NVIDIA H100 80GB HBM3
Nvidia driver version        : 570.124.06
[pip3] torch==2.7.0
ROCM Version                 : Could not collect
vLLM Version                 : 0.9.0
GPU Topology:
GPU0     X      NV18
NVIDIA_REQUIRE_CUDA=cuda>=12.8 brand=tesla,driver>=470,driver<471
CUDA_VERSION=12.8.1""",
        {
            "torch": "2.7.0+cu126",
            "python": "3.12.10",
            "cuda": "12.6",
            "driver": "570.124.06",
            "gpus": 2,
            "gpu": "NVIDIA H100 80GB HBM3",
        },
    ),
    "older transformers": (
        """- `transformers` version: 4.31.0
- Python version: 3.9.16
- PyTorch version (GPU?): 2.0.1+cu117 (True)
- Flax version (CPU?/GPU?/TPU?): 0.7.0 (gpu)
- Using GPU in script?: <fill in>""",
        {"torch": "2.0.1+cu117", "python": "3.9.16", "cuda": "11.7"},
    ),
    "diffusers": (
        "- Python version: 3.11.9\n- PyTorch version (GPU?): 2.4.0 (True)\n- Accelerator: NVIDIA A40, 46068 MiB",
        {"torch": "2.4.0", "python": "3.11.9", "gpu": "NVIDIA A40"},
    ),
    "template": (
        """<!-- PyTorch version: 1.0.0, for example -->
 - PyTorch Version (e.g., 1.0): 1.10.2
 - OS (e.g., Linux): CentOS 7
 - How you installed PyTorch (`conda`, `pip`, source): conda
 - Python version: 3.8
 - CUDA/cuDNN version: 11.3 / 8.2
 - GPU models and configuration: 4x V100 32GB
 - Any other relevant information:""",
        {"torch": "1.10.2", "python": "3.8", "cuda": "11.3", "gpus": 4, "gpu": "V100 32GB"},
    ),
    "a tag beats a hand-written CUDA": (
        "torch: 2.1.2+cu118\nCUDA: 12.2\nGPU: RTX 4090 x2\nDriver: 535",
        {"torch": "2.1.2+cu118", "cuda": "11.8", "driver": "535", "gpus": 2, "gpu": "RTX 4090"},
    ),
    "issue form": (
        "### PyTorch version\n\n2.6.0\n\n### Python version\n\n3.12\n\n### CUDA version\n\n_No response_",
        {"torch": "2.6.0", "python": "3.12"},
    ),
    "table": (
        "| Item | Value |\n|---|---|\n| **PyTorch** | 2.5.1+rocm6.2 |\n| Python | 3.11.2 |\n| GPU | AMD MI250 |",
        {"torch": "2.5.1+rocm6.2", "python": "3.11.2", "rocm": "6.2", "gpu": "AMD MI250"},
    ),
    "sentence": (
        "I am on torch 2.2.0 with CUDA 12.1 and Python 3.10.",
        {"torch": "2.2.0", "python": "3.10", "cuda": "12.1"},
    ),
    "talk of another machine": (
        "It worked with torch 1.9.0, CUDA 10.2, driver 440.33.\n- PyTorch version (GPU?): 2.4.0 (True)",
        {"torch": "2.4.0"},
    ),
    "no spaces": ("my setup is python3.8, pytorch1.7.1, cuda11.0", {"torch": "1.7.1", "python": "3.8", "cuda": "11.0"}),
    "a wheel's name, and GPUs on one line": (
        "torch-2.5.1+cu118\nGPU 0,1,2: NVIDIA A30",
        {"torch": "2.5.1+cu118", "cuda": "11.8", "gpus": 3, "gpu": "NVIDIA A30"},
    ),
    "full-width colons": (
        "PyTorch\uff1a2.1.2\nCUDA (`python -c 'print(torch.version.cuda)'`): 12.1",
        {"torch": "2.1.2", "cuda": "12.1"},
    ),
    "nvidia-smi": (SMI, {"driver": "550.54.15", "gpus": 2, "gpu": "NVIDIA A10G"}),
    "nvidia-smi -q": (
        "Driver Version      : 560.35.03\nCUDA Version       : 12.6\nGPU 0: Tesla T4 (UUID: GPU-12ab)",
        {"driver": "560.35.03", "gpus": 1, "gpu": "Tesla T4"},
    ),
    "a prompt beside nvidia-smi and nvcc": (
        f"{SMI}Cuda compilation tools, release 11.5, V11.5.119\n>>> torch.__version__\n'2.3.0'\n",
        {"torch": "2.3.0", "driver": "550.54.15", "gpus": 2, "gpu": "NVIDIA A10G"},
    ),
    "torch.version.cuda": (
        ">>> print(torch.__version__)\n1.13.1\n>>> torch.version.cuda\n'11.6'",
        {"torch": "1.13.1", "cuda": "11.6"},
    ),
    "pip show": ("Name: torch\nVersion: 2.10.0\nSummary: Tensors", {"torch": "2.10.0"}),
    "conda list": (
        "python   3.9.18  h955ad1f_0\npytorch  2.0.1  py3.9_cuda11.7_cudnn8.5.0_0  pytorch\npytorch-cuda 11.7 h7_5",
        {"torch": "2.0.1", "python": "3.9.18", "cuda": "11.7"},
    ),
    "torch would not import": (
        "PyTorch version: N/A\nCUDA used to build PyTorch: N/A\nPython version: 3.8.10\n[pip3] torch==2.1.0+cu121",
        {"torch": "2.1.0+cu121", "python": "3.8.10", "cuda": "12.1"},
    ),
    "cpu build beside a toolkit": (
        "PyTorch version: 2.3.0\nCUDA used to build PyTorch: None\nCUDA version: 12.1\n"
        "GPU models and configuration: No CUDA\nNvidia driver version: No CUDA",
        {"torch": "2.3.0"},
    ),
    "rocm with a patch": (
        "PyTorch version: 2.6.0+rocm6.2.4\nCUDA used to build PyTorch: N/A\nROCM used to build PyTorch: 6.2.41134-65d\n"
        "CUDA runtime version: 12.0.140\nGPU models and configuration: AMD Instinct MI210NoGCNArchNameOnOldPyTorch",
        {"torch": "2.6.0+rocm6.2.4", "rocm": "6.2.4", "gpu": "AMD Instinct MI210"},
    ),
    "the newest on rocm": (
        "PyTorch version: 2.16.0a0+git12ab\nROCm SDK used to build PyTorch: 7.14.0\n"
        "HIP used to build PyTorch: 7.14.60850",
        {"torch": "2.16.0a0+git12ab", "rocm": "7.14"},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_report_gives_its_axes(kind):
    text, axes = KINDS[kind]
    assert stacks_in(text) == [axes]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "It has crashed since I upgraded. Any ideas?",
        "- PyTorch Version (e.g., 1.0):\n- OS (e.g., Linux):\n- Python version:\n- GPU models and configuration:",
        'if torch.__version__ == "2.1.0":\n    run()\nprint("PyTorch version: {torch_version}")',
        "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0: 15.78 GiB total capacity)",
    ],
)
def test_talk_code_and_empty_templates_give_no_stack(text):
    assert stacks_in(text) == []


@pytest.mark.parametrize("difference", [{"torch": "2.5.1+cu121"}, {"driver": "550.54.14"}, {"gpus": 1}])
def test_two_stacks_stay_apart_with_or_without_their_first_lines(difference):
    first = collect_env()
    second = collect_env(**difference)
    both = stacks_in(first) + stacks_in(second)
    assert stacks_in(first + second) == both
    assert stacks_in((first + second).replace("Collecting environment", "")) == both


def test_the_reports_of_two_libraries_stay_apart():
    transformers, _ = KINDS["older transformers"]
    diffusers, _ = KINDS["diffusers"]
    assert stacks_in(f"{transformers}\n{diffusers}") == stacks_in(transformers) + stacks_in(diffusers)


def test_one_stack_told_twice_is_one():
    quoted = "".join(f"> {line}\n" for line in collect_env().splitlines())
    summary = "PyTorch version: 2.4.1\nPython version: 3.10\n"
    banner = "| NVIDIA-SMI 535.161.08   Driver Version: 535.161.08   CUDA Version: 12.2 |\n"
    assert stacks_in(summary + collect_env() + banner + quoted) == stacks_in(collect_env())


def test_a_text_with_too_many_stacks_is_refused():
    text = "".join(f"PyTorch version: 2.{minor}.0\n" for minor in range(MOST_BLOCKS + 1))
    with pytest.raises(InputError, match="Keep the one you mean"):
        read_stacks(text)


TALK = """It worked with torch 1.9.0 and Python 3.7, and CUDA 10.2 was fine too.
```python
import torch  # pip install torch==1.8.1
```
  File "/opt/lib/python3.6/site-packages/torch/nn/module.py", line 1501
"""
SHAPES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "quoted twice": lambda text: "".join(f"> > {line}\n" for line in text.splitlines()),
    "folded and fenced": lambda text: f"<details><summary>env</summary>\n\n```text\n{text}```\n</details>",
    "lines joined by spaces": lambda text: text.replace("\n", " "),
    "lines run together": lambda text: text.replace("\n", ""),
    "HTML escaped": lambda text: html.escape(text).replace("\n", "<br>"),
    "non-breaking spaces": lambda text: text.replace(" ", "\u00a0"),
    "aligned colons": lambda text: text.replace(": ", "      : "),
    "a bold label": lambda text: text.replace("PyTorch version:", "**PyTorch version:**"),
    "in an API's JSON": lambda text: json.dumps({"body": text}),
    "coloured": lambda text: text.replace("\n", "\x1b[0m\n"),
}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@st.composite
def planted_axes(draw):
    cuda = draw(st.sampled_from(["10.2", "11.8", "12.1", "13.0"]))
    cuda_tag = f"+cu{cuda.replace('.', '')}"
    major = draw(st.integers(1, 2))
    minor = draw(st.integers(0, 16))
    patch = draw(st.integers(0, 2))
    ending = draw(st.sampled_from(["", cuda_tag, ".dev20250101", "a0+e000cf0ad9.nv24.10", ".post301"]))
    return {
        "torch": f"{major}.{minor}.{patch}{ending}",
        "cuda": cuda,
        "python": f"3.{draw(st.integers(6, 15))}.{draw(st.integers(0, 20))}",
        "driver": draw(st.sampled_from(["410.93", "570.10", "580.65.06"])),
        "gpus": draw(st.sampled_from([1, 2, 8, 16])),
        "gpu": draw(st.sampled_from(["NVIDIA A100-SXM4-80GB", "Tesla T4", "NVIDIA GeForce RTX 4070 Laptop GPU"])),
    }


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=15)
@given(
    axes=planted_axes(),
    before=st.sampled_from(["", TALK]),
    after=st.sampled_from(["", TALK]),
    encoding=st.sampled_from(ENCODINGS),
)
def test_planted_values_survive_every_shape_and_encoding(shape, axes, before, after, encoding):
    report = SHAPES[shape](collect_env(**axes))
    data = f"{before}{report}\n{after}".encode(encoding)
    assert stacks_in(text_of(data)) == [axes]


@pytest.mark.parametrize(
    ("text", "torch"),
    [
        ("It has crashed since I upgraded to torch 2.6. Any ideas?", "2.6"),
        ("Before the update (2.3.1) it was quick, and with 2.5.1 it is not.", "2.5.1"),
    ],
)
def test_without_an_environment_the_newest_torch_in_the_prose_is_the_reporters(text, torch):
    assert stacks_in(text) == [{"torch": torch}]
