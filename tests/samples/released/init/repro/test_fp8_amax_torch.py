# repromatrix: needs torch>=2.1
"""fp8 delayed scaling in torch's own float8: cast with the old scale, record the amax, work out the next scale.

This is the update of NVIDIA/TransformerEngine#1085 without its fused kernel, so it is that failure's control.
"""

import pytest
import torch
from _fp8 import FORMATS, assert_state, quantize, update

pytestmark = pytest.mark.filterwarnings("default")

DTYPES = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}


def step(values, history, scale, fp8, algorithm):
    largest = torch.full_like(scale, FORMATS[fp8].largest)
    cast = (values * scale).clamp(-largest, largest).to(DTYPES[fp8])
    history[0] = values.abs().max()
    amax = history.max() if algorithm == "max" else history[0]
    scale.copy_(largest / amax)
    history.copy_(history.roll(-1))
    history[0] = 0
    return cast


@pytest.mark.parametrize("algorithm", ["max", "most_recent"])
@pytest.mark.parametrize("fp8", DTYPES)
def test_amax_update(fp8, algorithm, device):
    torch.manual_seed(0)
    history, scale = torch.zeros(4, device=device), torch.ones((), device=device)
    # Jumps saturate, drops reach the subnormals, and the peak gets old enough to leave the history.
    for magnitude in (1, 300, 0.01, 2, 0.5, 3, 1e-8):
        values = (magnitude * torch.randn(256)).tolist()
        expected = update([max(map(abs, values)), *history.tolist()[1:]], scale.item(), fp8, algorithm)
        expected_cast = [quantize(value, scale.item(), fp8) for value in values]

        cast = step(torch.tensor(values, device=device), history, scale, fp8, algorithm)

        wrong = sum(a != b for a, b in zip(cast.float().tolist(), expected_cast))
        assert not wrong, f"wrong {fp8} cast for {wrong} of {len(values)} values"
        assert_state(history.tolist(), scale.item(), expected, fp8)
