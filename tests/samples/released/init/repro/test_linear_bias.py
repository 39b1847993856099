# repromatrix: needs torch
"""Linear with a bias, which torch sends to cuBLASLt. Without a bias it takes plain cuBLAS: that is the control.

CUBLAS_STATUS_NOT_SUPPORTED under ZLUDA (lshqqytiger/ZLUDA#53) and under DataParallel (pytorch/pytorch#94294).
"""

import pytest
import torch
from _compare import assert_close
from torch.nn.functional import linear

pytestmark = pytest.mark.filterwarnings("default")


@pytest.fixture(params=["float16", "bfloat16", "float32", "float64"])
def dtype(request, device):
    if (request.param, device) == ("float16", "cpu") and torch.__version__ < (2, 2):
        pytest.skip("torch multiplies float16 on the CPU from 2.2 on")
    on_nvidia = device == "cuda" and not torch.version.hip
    if request.param == "bfloat16" and on_nvidia and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU has no bfloat16")
    return getattr(torch, request.param)


def operands(input_shape, out_features, dtype, device):
    torch.manual_seed(0)
    in_features = input_shape[-1]
    weight = torch.randn(out_features, in_features, dtype=torch.float64) / in_features**0.5
    made = {"input": torch.randn(input_shape), "weight": weight, "bias": torch.randn(out_features)}
    return {name: tensor.to(device, dtype) for name, tensor in made.items()}


def reference(input, weight, bias=None):
    """In float64 on the CPU, and through no BLAS library."""
    weight = weight.detach().cpu().double()
    rows = [(row * weight).sum(1) for row in input.cpu().double().flatten(0, -2)]
    product = torch.stack(rows).view(*input.shape[:-1], -1)
    return product if bias is None else product + bias.detach().cpu().double()


def check(output, tensors, recwarn, what="Linear"):
    # From 2.7 on, torch answers a failed cuBLASLt call with a warning and a second try on another path.
    for warning in recwarn:
        assert "attempt to recover" not in str(warning.message), f"torch fell back from cuBLASLt: {warning.message}"
    assert_close(output, reference(**tensors), what)


@pytest.mark.parametrize("shape", [(16, 256), (2, 8, 256)], ids=["2d", "3d"])
def test_bias(shape, dtype, device, recwarn):
    tensors = operands(shape, 128, dtype, device)
    check(linear(**tensors), tensors, recwarn)


def test_no_bias(dtype, device, recwarn):
    tensors = operands((16, 256), 128, dtype, device)
    del tensors["bias"]
    check(linear(**tensors), tensors, recwarn)


def test_bias_offset_views(dtype, device, recwarn):
    """Slices of one flat buffer are less aligned than cuBLASLt assumes (pytorch/pytorch#98975)."""
    aligned = operands((26, 1, 256), 512, dtype, device)
    for name, tensor in aligned.items():
        for offset in (1, 2):
            view = tensor.new_empty(offset + tensor.numel())[offset:].view_as(tensor).copy_(tensor)
            tensors = {**aligned, name: view}
            check(linear(**tensors), tensors, recwarn, f"Linear with its {name} offset by {offset}")


@pytest.mark.needs("gpus>=2")
@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["0-1", "1-0"])
def test_bias_data_parallel(order, recwarn):
    first = f"cuda:{order[0]}"
    torch.manual_seed(0)
    layer = torch.nn.Linear(10, 5).to(first)
    tensors = {"input": torch.randn(20, 10, device=first), "weight": layer.weight, "bias": layer.bias}
    check(torch.nn.DataParallel(layer, order)(tensors["input"]), tensors, recwarn)
