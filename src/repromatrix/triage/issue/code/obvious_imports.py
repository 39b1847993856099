"""The imports that a snippet takes for granted."""

from __future__ import annotations

from repromatrix.triage.issue.code.magics import TIMER

_PLAIN = (
    "torch torchvision torchaudio numpy scipy transformers pytest "
    "collections copy functools gc io itertools json math multiprocessing os pickle random re sys tempfile time timeit "
    "unittest warnings"
)
_IMPORTS = {
    **{name: f"import {name}" for name in _PLAIN.split()},
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "th": "import torch as th",
    "nn": "from torch import nn",
    "F": "import torch.nn.functional as F",
    "optim": "from torch import optim",
    "dist": "import torch.distributed as dist",
    "mp": "import torch.multiprocessing as mp",
    "Tensor": "from torch import Tensor",
    "tensor": "from torch import tensor",
    "array": "from numpy import array",
    "nan": "from math import nan",
    "inf": "from math import inf",
    "Variable": "from torch.autograd import Variable",
    "deepcopy": "from copy import deepcopy",
    "partial": "from functools import partial",
    "dataclass": "from dataclasses import dataclass",
    **{name: f"from torch.utils.data import {name}" for name in ("DataLoader", "Dataset", "TensorDataset")},
    **{name: f"from typing import {name}" for name in ("Any", "Dict", "List", "Optional", "Tuple", "Union")},
    "print_time_of": f"import timeit\n\n\n{TIMER}\n",
}


def import_for(name: str) -> str | None:
    return _IMPORTS.get(name)
