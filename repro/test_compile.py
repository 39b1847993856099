# repromatrix: needs torch>=2.0, gpus
"""torch.compile, forward and backward. On a GPU that takes Triton, a C compiler and a driver that loads the kernels."""

import importlib.util
import sys

import pytest
import torch
from _compare import assert_close

pytestmark = pytest.mark.filterwarnings("default")


def normalised(rows, scale):
    """Pointwise work around a reduction, which the compiler fuses into one kernel."""
    mean_square = (rows * rows).mean(-1, keepdim=True)
    return torch.sigmoid(rows * torch.rsqrt(mean_square + 1e-6) * scale)


def with_gradient(function, rows, scale):
    rows = rows.detach().requires_grad_()
    output = function(rows, scale)
    output.sum().backward()
    return output.detach(), rows.grad


def check_compiled(device, backend):
    torch.manual_seed(0)
    rows = torch.randn(33, 200)
    scale = torch.randn(200)
    compiled = torch.compile(normalised, fullgraph=True, backend=backend)
    output, gradient = with_gradient(compiled, rows.to(device), scale.to(device))
    expected_output, expected_gradient = with_gradient(normalised, rows.double(), scale.double())
    assert_close(output, expected_output, "the compiled function")
    assert_close(gradient, expected_gradient, "its compiled gradient")


def test_compile(device):
    if sys.platform == "win32" and not importlib.util.find_spec("triton"):
        pytest.skip("torch for Windows comes without Triton")
    if not torch.version.hip and torch.cuda.get_device_capability() < (7, 0):
        pytest.skip("Triton needs compute capability 7.0")
    check_compiled(device, "inductor")
