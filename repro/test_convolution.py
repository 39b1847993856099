# repromatrix: needs torch
"""Convolution and its gradients, which are cuDNN's on an NVIDIA GPU and MIOpen's on an AMD one."""

import pytest
import torch
from _compare import assert_close
from torch.nn.functional import conv2d, unfold

pytestmark = pytest.mark.filterwarnings("default")


def reference(images, weight):
    """In float64, as a sum of products, and through no convolution or BLAS library."""
    patches = unfold(images, kernel_size=3, padding=1)
    products = patches[:, None] * weight.flatten(1)[None, :, :, None]
    return products.sum(2).view(len(images), len(weight), *images.shape[2:])


def with_gradients(convolve, images, weight, upstream):
    images = images.detach().requires_grad_()
    weight = weight.detach().requires_grad_()
    output = convolve(images, weight)
    (output * upstream).sum().backward()
    return {"convolution": output.detach(), "its input's gradient": images.grad, "its weight's gradient": weight.grad}


@pytest.mark.parametrize(
    ("dtype", "layout"),
    [("float32", "contiguous_format"), pytest.param("float16", "channels_last", marks=pytest.mark.needs("gpus"))],
)
def test_convolution(dtype, layout, device):
    torch.manual_seed(0)
    made = [torch.randn(2, 16, 12, 12), torch.randn(32, 16, 3, 3) / 12, torch.randn(2, 32, 12, 12)]
    operands = [tensor.to(device, getattr(torch, dtype), memory_format=getattr(torch, layout)) for tensor in made]

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        actual = with_gradients(lambda images, weight: conv2d(images, weight, padding=1), *operands)
    expected = with_gradients(reference, *(tensor.cpu().double().contiguous() for tensor in operands))
    for what in expected:
        assert_close(actual[what], expected[what], what)
