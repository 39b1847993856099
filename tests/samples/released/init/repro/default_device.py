# repromatrix: needs torch>=2.3
"""get_default_device ignores an enclosing `with torch.device(...)` block (pytorch/pytorch#131328)."""

import torch

with torch.device("meta"):
    actual = torch.empty(1).device
    claimed = torch.get_default_device()

assert claimed == actual, f"tensors land on {actual}, but the default device is reported as {claimed}"
