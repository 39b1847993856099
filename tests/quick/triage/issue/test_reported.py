import html
import json
import random

import pytest
from support.paths import SAMPLES_FOLDER

from repromatrix.triage.issue.paste import decode
from repromatrix.triage.issue.reported import FIELDS, read_environments

SAMPLES = SAMPLES_FOLDER / "reports"
VALUES = json.loads((SAMPLES / "values.json").read_text())


def said(text):
    return [{name: getattr(one, name) for name in FIELDS if getattr(one, name)} for one in read_environments(text)]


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
def test_the_samples(name):
    (found,) = read_environments(decode((SAMPLES / name).read_bytes()))
    assert found.as_json() == {"format": 1, **VALUES[name]}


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
        ("2.7.0+cu126", "3.12.10", "12.6", None, "570.124.06", 2, "NVIDIA H100 80GB HBM3"),
    ),
    "older transformers": (
        """- `transformers` version: 4.31.0
- Python version: 3.9.16
- PyTorch version (GPU?): 2.0.1+cu117 (True)
- Flax version (CPU?/GPU?/TPU?): 0.7.0 (gpu)
- Using GPU in script?: <fill in>""",
        ("2.0.1+cu117", "3.9.16", "11.7", None, None, None, None),
    ),
    "diffusers": (
        "- Python version: 3.11.9\n- PyTorch version (GPU?): 2.4.0 (True)\n- Accelerator: NVIDIA A40, 46068 MiB",
        ("2.4.0", "3.11.9", None, None, None, None, "NVIDIA A40"),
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
        ("1.10.2", "3.8", "11.3", None, None, 4, "V100 32GB"),
    ),
    "a tag beats a hand-written CUDA": (
        "torch: 2.1.2+cu118\nCUDA: 12.2\nGPU: RTX 4090 x2\nDriver: 535",
        ("2.1.2+cu118", None, "11.8", None, "535", 2, "RTX 4090"),
    ),
    "issue form": (
        "### PyTorch version\n\n2.6.0\n\n### Python version\n\n3.12\n\n### CUDA version\n\n_No response_",
        ("2.6.0", "3.12", None, None, None, None, None),
    ),
    "table": (
        "| Item | Value |\n|---|---|\n| **PyTorch** | 2.5.1+rocm6.2 |\n| Python | 3.11.2 |\n| GPU | AMD MI250 |",
        ("2.5.1+rocm6.2", "3.11.2", None, "6.2", None, None, "AMD MI250"),
    ),
    "sentence": (
        "I am on torch 2.2.0 with CUDA 12.1 and Python 3.10.",
        ("2.2.0", "3.10", "12.1", None, None, None, None),
    ),
    "talk of another machine": (
        "It worked with torch 1.9.0, CUDA 10.2, driver 440.33.\n- PyTorch version (GPU?): 2.4.0 (True)",
        ("2.4.0", None, None, None, None, None, None),
    ),
    "no spaces": ("my setup is python3.8, pytorch1.7.1, cuda11.0", ("1.7.1", "3.8", "11.0", None, None, None, None)),
    "a wheel's name, and GPUs on one line": (
        "torch-2.5.1+cu118\nGPU 0,1,2: NVIDIA A30",
        ("2.5.1+cu118", None, "11.8", None, None, 3, "NVIDIA A30"),
    ),
    "full-width colons": (
        "PyTorch\uff1a2.1.2\nCUDA (`python -c 'print(torch.version.cuda)'`): 12.1",
        ("2.1.2", None, "12.1", None, None, None, None),
    ),
    "nvidia-smi": (SMI, (None, None, None, None, "550.54.15", 2, "NVIDIA A10G")),
    "nvidia-smi -q": (
        "Driver Version      : 560.35.03\nCUDA Version       : 12.6\nGPU 0: Tesla T4 (UUID: GPU-12ab)",
        (None, None, None, None, "560.35.03", 1, "Tesla T4"),
    ),
    "a prompt beside nvidia-smi and nvcc": (
        f"{SMI}Cuda compilation tools, release 11.5, V11.5.119\n>>> torch.__version__\n'2.3.0'\n",
        ("2.3.0", None, None, None, "550.54.15", 2, "NVIDIA A10G"),
    ),
    "torch.version.cuda": (
        ">>> print(torch.__version__)\n1.13.1\n>>> torch.version.cuda\n'11.6'",
        ("1.13.1", None, "11.6", None, None, None, None),
    ),
    "pip show": ("Name: torch\nVersion: 2.10.0\nSummary: Tensors", ("2.10.0", None, None, None, None, None, None)),
    "conda list": (
        "python   3.9.18  h955ad1f_0\npytorch  2.0.1  py3.9_cuda11.7_cudnn8.5.0_0  pytorch\npytorch-cuda 11.7 h7_5",
        ("2.0.1", "3.9.18", "11.7", None, None, None, None),
    ),
    "torch would not import": (
        "PyTorch version: N/A\nCUDA used to build PyTorch: N/A\nPython version: 3.8.10\n[pip3] torch==2.1.0+cu121",
        ("2.1.0+cu121", "3.8.10", "12.1", None, None, None, None),
    ),
    "cpu build beside a toolkit": (
        "PyTorch version: 2.3.0\nCUDA used to build PyTorch: None\nCUDA version: 12.1\n"
        "GPU models and configuration: No CUDA\nNvidia driver version: No CUDA",
        ("2.3.0", None, None, None, None, None, None),
    ),
    "rocm with a patch": (
        "PyTorch version: 2.6.0+rocm6.2.4\nCUDA used to build PyTorch: N/A\nROCM used to build PyTorch: 6.2.41134-65d\n"
        "CUDA runtime version: 12.0.140\nGPU models and configuration: AMD Instinct MI210NoGCNArchNameOnOldPyTorch",
        ("2.6.0+rocm6.2.4", None, None, "6.2.4", None, None, "AMD Instinct MI210"),
    ),
    "the newest on rocm": (
        "PyTorch version: 2.16.0a0+git12ab\nROCm SDK used to build PyTorch: 7.14.0\n"
        "HIP used to build PyTorch: 7.14.60850",
        ("2.16.0a0+git12ab", None, None, "7.14", None, None, None),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_report(kind):
    text, values = KINDS[kind]
    assert said(text) == [{name: value for name, value in zip(FIELDS, values, strict=True) if value}]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "It has crashed since I upgraded to torch 2.6. Any ideas?",
        "- PyTorch Version (e.g., 1.0):\n- OS (e.g., Linux):\n- Python version:\n- GPU models and configuration:",
        'if torch.__version__ == "2.1.0":\n    run()\nprint("PyTorch version: {torch_version}")',
        "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0: 15.78 GiB total capacity)",
    ],
)
def test_text_with_no_environment(text):
    assert said(text) == []


def test_two_environments_stay_apart_even_if_they_share_their_torch():
    for other in (collect_env(torch="2.5.1+cu121"), collect_env(driver="550.54.14"), collect_env(gpus=1)):
        for text in (collect_env() + other, (collect_env() + other).replace("Collecting environment", "")):
            assert said(text) == said(collect_env()) + said(other)
    first, second = KINDS["older transformers"][0], KINDS["diffusers"][0]
    assert said(f"{first}\n{second}") == said(first) + said(second)


def test_one_environment_told_twice_is_one():
    quoted = "".join(f"> {line}\n" for line in collect_env().splitlines())
    summary = "PyTorch version: 2.4.1\nPython version: 3.10\n"
    banner = "| NVIDIA-SMI 535.161.08   Driver Version: 535.161.08   CUDA Version: 12.2 |\n"
    assert said(summary + collect_env() + banner + quoted) == said(collect_env())


TALK = """It worked with torch 1.9.0 and Python 3.7, and CUDA 10.2 was fine too.
```python
import torch  # pip install torch==1.8.1
```
  File "/opt/lib/python3.6/site-packages/torch/nn/module.py", line 1501
"""
SHAPES = [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "".join(f"> > {line}\n" for line in text.splitlines()),
    lambda text: f"<details><summary>env</summary>\n\n```text\n{text}```\n</details>",
    lambda text: text.replace("\n", " "),
    lambda text: text.replace("\n", ""),
    lambda text: html.escape(text).replace("\n", "<br>"),
    lambda text: text.replace(" ", "\u00a0"),
    lambda text: text.replace(": ", "      : "),
    lambda text: text.replace("PyTorch version:", "**PyTorch version:**"),
    lambda text: json.dumps({"body": text}),
    lambda text: text.replace("\n", "\x1b[0m\n"),
]


@pytest.mark.parametrize("seed", range(3))
def test_planted_values_survive_every_shape_and_encoding(seed):
    chance = random.Random(seed)
    for shape in SHAPES * 5:
        cuda = chance.choice(["10.2", "11.8", "12.1", "13.0"])
        ending = chance.choice(["", f"+cu{cuda.replace('.', '')}", ".dev20250101", "a0+e000cf0ad9.nv24.10", ".post301"])
        values = {
            "torch": f"{chance.randint(1, 2)}.{chance.randint(0, 16)}.{chance.randint(0, 2)}{ending}",
            "cuda": cuda,
            "python": f"3.{chance.randint(6, 15)}.{chance.randint(0, 20)}",
            "driver": chance.choice(["410.93", "570.10", "580.65.06"]),
            "gpus": chance.choice([1, 2, 8, 16]),
            "gpu": chance.choice(["NVIDIA A100-SXM4-80GB", "Tesla T4", "NVIDIA GeForce RTX 4070 Laptop GPU"]),
        }
        text = chance.choice(["", TALK]) + shape(collect_env(**values)) + "\n" + chance.choice(["", TALK])
        encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
        assert said(decode(text.encode(encoding))) == [values], (text, encoding)
