# repromatrix: needs torch
"""MultiheadAttention's fast path gives NaN on a long sequence with a sliding-window mask (pytorch/pytorch#127055)."""

import torch

torch.manual_seed(0)
length, window = 700, 8
layer = torch.nn.MultiheadAttention(4, 1)
x = torch.randn(length, 4)
age = torch.arange(length)[:, None] - torch.arange(length)[None, :]
mask = torch.zeros(length, length).masked_fill((age < 0) | (age >= window), -torch.inf)

expected, _ = layer(x, x, x, attn_mask=mask, need_weights=True)  # asking for the weights takes the plain path
actual, _ = layer(x, x, x, attn_mask=mask, need_weights=False)

assert not actual.isnan().any(), f"{int(actual.isnan().sum())} NaN values from the fast path"
assert torch.allclose(actual, expected, atol=1e-4), "the fast path and the plain path disagree"
