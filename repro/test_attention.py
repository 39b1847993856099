# repromatrix: needs torch>=2.3
"""Causal attention through each of torch's backends in turn. A backend that torch does not offer here is skipped."""

import pytest
import torch
from _compare import assert_close
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

pytestmark = pytest.mark.filterwarnings("default")

ON_A_GPU = pytest.mark.needs("gpus")
NOT_OFFERED = ("No available kernel", "No viable backend")  # torch's words


def reference(query, key, value):
    """In float64 on the CPU, and through no BLAS library."""
    query, key, value = (tensor.cpu().double() for tensor in (query, key, value))
    scores = (query[..., :, None, :] * key[..., None, :, :]).sum(-1) / query.shape[-1] ** 0.5
    is_in_the_future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    weights = scores.masked_fill(is_in_the_future, -torch.inf).softmax(-1)
    return (weights[..., None] * value[..., None, :, :]).sum(-2)


@pytest.mark.parametrize(
    "backend",
    [
        pytest.param("MATH", id="math"),
        pytest.param("FLASH_ATTENTION", id="flash"),
        pytest.param("EFFICIENT_ATTENTION", id="efficient", marks=ON_A_GPU),
        pytest.param("CUDNN_ATTENTION", id="cudnn", marks=ON_A_GPU),
    ],
)
def test_attention(backend, device):
    torch.manual_seed(0)
    dtype = torch.float32 if device == "cpu" else torch.float16
    query, key, value = torch.randn(3, 2, 2, 64, 64).to(device, dtype)
    try:
        with sdpa_kernel(getattr(SDPBackend, backend)):
            output = scaled_dot_product_attention(query, key, value, is_causal=True)
    except RuntimeError as error:
        if not str(error).startswith(NOT_OFFERED):
            raise
        pytest.skip("torch does not offer this backend on this device")
    assert_close(output, reference(query, key, value), f"attention by {backend}")
