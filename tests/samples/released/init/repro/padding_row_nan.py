# repromatrix: needs torch>=2.0
"""Attention gives NaN for a padding row, whose boolean mask is all False (pytorch/pytorch#103749)."""

import torch

torch.manual_seed(0)
query, key, value = torch.randn(3, 1, 2, 4, 8)
allowed = torch.ones(4, 4, dtype=torch.bool).tril()
allowed[-1] = False

actual = torch.nn.functional.scaled_dot_product_attention(query, key, value, attn_mask=allowed)

scores = (query @ key.transpose(-1, -2) / 8**0.5).masked_fill(~allowed, -torch.inf)
expected = scores[..., :-1, :].softmax(-1) @ value
assert torch.allclose(actual[..., :-1, :], expected, atol=1e-5), "wrong values in the rows that are not padding"
assert not actual.isnan().any(), f"{int(actual.isnan().sum())} NaN values in the padding row"
