"""Compares a torch result with a float64 reference."""

import torch

# Relative to the largest expected value: several times what a healthy stack gives, far below a wrong result.
TOLERANCE = {torch.float16: 5e-3, torch.bfloat16: 4e-2, torch.float32: 2e-5, torch.float64: 1e-12}


def assert_close(actual, expected, what):
    tolerance = TOLERANCE[actual.dtype]
    if actual.dtype == torch.float32 and actual.is_cuda and torch.backends.cuda.matmul.allow_tf32:
        tolerance = TOLERANCE[torch.float16]  # some images turn TF32 on, and it has float16's precision
    assert actual.shape == expected.shape, f"wrong shape from {what}: {tuple(actual.shape)}"

    difference = actual.detach().cpu().double() - expected
    error = float(difference.abs().max() / expected.abs().max())
    assert error <= tolerance, f"wrong values from {what}: relative error {error:.1e}, allowed {tolerance:.0e}"
