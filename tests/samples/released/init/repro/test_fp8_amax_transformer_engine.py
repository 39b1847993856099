# repromatrix: needs torch, cuda, packages.transformer-engine>=1.6
"""Transformer Engine's fused amax and scale update, in its 1.x and 2.x forms.

"CUDA Error: operation not supported" on an H100 with driver 525 (NVIDIA/TransformerEngine#1085).
"""

import importlib
import math
from importlib.metadata import version

import pytest
import torch
from _fp8 import assert_state, float32, update

pytestmark = pytest.mark.filterwarnings("default")

RELEASE = tuple(int(part) for part in version("transformer_engine").split("+")[0].split(".")[:2])

# One history for each tensor, with the newest amax first.
HISTORIES = {
    "an ordinary amax": [2.0, 8.0, 1.0, 4.0],
    "an unused tensor": [0.0, 8.0, 1.0, 4.0],
    "an infinite amax": [math.inf, 8.0, 1.0, 4.0],
    "a NaN amax": [math.nan, 8.0, 1.0, 4.0],
    "an old NaN": [2.0, 1.0, math.nan, 4.0],
}
if RELEASE >= (1, 7):
    HISTORIES["a scale that overflows"] = [float32(1e-37), 0.0, 0.0, 0.0]


@pytest.fixture
def te():
    module = importlib.import_module("transformer_engine.pytorch")
    manager = importlib.import_module("transformer_engine.pytorch.fp8").FP8GlobalStateManager
    available, reason = manager.is_fp8_available()
    if not available:
        pytest.skip(reason)
    return module


def check_training(te, device, algorithm, as_given):
    from transformer_engine.common.recipe import DelayedScaling, Format

    recipe = DelayedScaling(margin=1, fp8_format=Format.HYBRID, amax_history_len=4, amax_compute_algo=as_given)
    layer = te.Linear(16, 16)
    tensors = {"the input": ("fwd", 0, "e4m3"), "the weight": ("fwd", 1, "e4m3"), "the gradient": ("bwd", 0, "e5m2")}
    expected = dict.fromkeys(tensors, ([0.0] * 4, 1.0))
    for amax in (2.0, 8.0, 1.0, 4.0, 0.5, 3.0):
        amaxes = {"the input": amax, "the weight": amax / 4, "the gradient": amax + 1}
        with torch.no_grad():
            layer.weight.fill_(amaxes["the weight"])
        # The update runs on leaving the context, and only while gradients are on.
        with te.autocast(recipe=recipe) if RELEASE >= (2, 9) else te.fp8_autocast(fp8_recipe=recipe):
            output = layer(torch.full((16, 16), -amaxes["the input"], device=device, requires_grad=True))
        output.backward(torch.full_like(output, amaxes["the gradient"]))

        for name, (direction, column, fp8) in tensors.items():
            history, scale = expected[name]
            expected[name] = update([amaxes[name], *history[1:]], scale, fp8, algorithm, margin=1)
            state = layer.fp8_meta[f"scaling_{direction}"]
            assert_state(state.amax_history[:, column].tolist(), state.scale[column].item(), expected[name], name)


@pytest.mark.parametrize("algorithm", ["max", "most_recent"])
def test_fused_training(algorithm, te, device):
    check_training(te, device, algorithm, as_given=algorithm)


def test_unfused_training(te, device):
    """The control: given a function as its algorithm, Transformer Engine does the update in torch."""
    check_training(te, device, "max", as_given=lambda history: history.max(dim=0).values)


@pytest.mark.parametrize(("fp8", "algorithm"), [("e4m3", "max"), ("e5m2", "most_recent")])
def test_fused_kernel(fp8, algorithm, te, device):
    native = importlib.import_module(
        "transformer_engine_torch" if RELEASE >= (1, 8) else "transformer_engine_extensions"
    )
    history = torch.tensor(list(HISTORIES.values()), device=device).t().contiguous()
    scale = torch.full((len(HISTORIES),), 3.0, device=device)
    inverse_scales = [[1 / scale]] if RELEASE < (2, 0) else []
    dtype = getattr(native.DType, f"kFloat8{fp8.upper()}")

    native.fused_amax_and_scale_update_after_reduction(
        history[0].clone(), [history], [scale], *inverse_scales, algorithm, dtype, 0.0
    )

    for column, (name, before) in enumerate(HISTORIES.items()):
        assert_state(history[:, column].tolist(), scale[column].item(), update(before, 3.0, fp8, algorithm), name)
