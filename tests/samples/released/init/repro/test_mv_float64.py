# repromatrix: needs torch
"""torch.mv in float64, which is cublasDgemv on an NVIDIA GPU.

CUBLAS_STATUS_NOT_SUPPORTED inside spectral_norm under DataParallel (pytorch/pytorch#94294).
"""

import math

import pytest
import torch
from _compare import assert_close

pytestmark = pytest.mark.filterwarnings("default")


def times(matrix, vector):
    """The reference, on Python lists."""
    return [math.fsum(a * b for a, b in zip(row, vector)) for row in matrix]


def length(vector):
    return math.sqrt(math.fsum(value * value for value in vector))


@pytest.mark.parametrize("layout", ["plain", "transposed"])
def test_mv(layout, device):
    torch.manual_seed(0)
    for shape in [(4, 3), (257, 130)]:
        matrix = torch.randn(shape, dtype=torch.float64, device=device)
        if layout == "transposed":
            matrix = matrix.t()
        vector = torch.randn(matrix.shape[1], dtype=torch.float64, device=device)
        expected = torch.tensor(times(matrix.tolist(), vector.tolist()), dtype=torch.float64)
        assert_close(torch.mv(matrix, vector), expected, "mv")


class LinearWithoutGemm(torch.nn.Linear):
    """So that a fault in gemm cannot pass for one in mv."""

    def forward(self, batch):
        return (batch[:, None] * self.weight).sum(-1)


def check_spectral_norm(device, wrap):
    torch.manual_seed(0)
    layer = torch.nn.utils.spectral_norm(LinearWithoutGemm(3, 4).double().to(device))
    batch = torch.randn(2, 3, dtype=torch.float64, device=device)

    # A forward pass divides the weight by its norm, as one step of power iteration estimates it.
    weight = layer.weight_orig.tolist()
    right = times(zip(*weight), layer.weight_u.tolist())
    norm = length(times(weight, right)) / length(right)
    expected = torch.tensor([times(weight, row) for row in batch.tolist()], dtype=torch.float64) / norm

    assert_close(wrap(layer)(batch), expected, "spectral_norm")


def test_spectral_norm(device):
    check_spectral_norm(device, lambda layer: layer)


@pytest.mark.needs("gpus>=2")
def test_spectral_norm_data_parallel(order=(0, 1)):
    check_spectral_norm(f"cuda:{order[0]}", lambda layer: torch.nn.DataParallel(layer, order))
