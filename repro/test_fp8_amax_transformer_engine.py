# repromatrix: needs torch, cuda, packages.transformer-engine>=1.6
"""Transformer Engine's fused amax and scale update, in its 1.x and 2.x forms.

"CUDA Error: operation not supported" on an H100 with driver 525 (NVIDIA/TransformerEngine#1085).
"""

import importlib
import math
from importlib.metadata import version
from typing import NamedTuple

import pytest
import torch
from _fp8 import assert_state, float32, update

pytestmark = pytest.mark.filterwarnings("default")


def installed_release():
    """Return (1, 7) for "1.7.0+4e7caa1"."""
    public_version, _, _ = version("transformer_engine").partition("+")
    major_and_minor = public_version.split(".")[:2]
    return tuple(map(int, major_and_minor))


class Slot(NamedTuple):
    """Where a layer keeps one tensor's history and scale, and that tensor's format."""

    key: str  # in the layer's fp8_meta
    column: int
    fp8: str


RELEASE = installed_release()
MARGIN = 1
HISTORY_LENGTH = 4
SLOTS = {
    "the input": Slot("scaling_fwd", 0, "e4m3"),
    "the weight": Slot("scaling_fwd", 1, "e4m3"),
    "the gradient": Slot("scaling_bwd", 0, "e5m2"),
}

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


def fp8_autocast(te, recipe):
    if RELEASE >= (2, 9):
        return te.autocast(recipe=recipe)
    return te.fp8_autocast(fp8_recipe=recipe)


def train_one_step(te, layer, recipe, amaxes, device):
    """Run `layer` forward and backward on tensors that have these amaxes."""
    with torch.no_grad():
        layer.weight.fill_(amaxes["the weight"])
    # The update runs on leaving the context, and only while gradients are on.
    with fp8_autocast(te, recipe):
        batch = torch.full((16, 16), -amaxes["the input"], device=device, requires_grad=True)
        output = layer(batch)
    output.backward(torch.full_like(output, amaxes["the gradient"]))


def check_training(te, device, algorithm, as_given):
    """The reference follows `algorithm`. Transformer Engine gets `as_given`: that name, or a function."""
    from transformer_engine.common.recipe import DelayedScaling, Format

    recipe = DelayedScaling(
        margin=MARGIN,
        fp8_format=Format.HYBRID,
        amax_history_len=HISTORY_LENGTH,
        amax_compute_algo=as_given,
    )
    layer = te.Linear(16, 16)
    empty_history = [0.0] * HISTORY_LENGTH
    expected = dict.fromkeys(SLOTS, (empty_history, 1.0))

    for amax in (2.0, 8.0, 1.0, 4.0, 0.5, 3.0):
        amaxes = {"the input": amax, "the weight": amax / 4, "the gradient": amax + 1}
        train_one_step(te, layer, recipe, amaxes, device)

        for name, slot in SLOTS.items():
            last_history, last_scale = expected[name]
            recorded = [amaxes[name], *last_history[1:]]
            expected[name] = update(recorded, last_scale, slot.fp8, algorithm, margin=MARGIN)

            state = layer.fp8_meta[slot.key]
            history = state.amax_history[:, slot.column].tolist()
            scale = state.scale[slot.column].item()
            assert_state(history, scale, expected[name], name)


@pytest.mark.parametrize("algorithm", ["max", "most_recent"])
def test_fused_training(algorithm, te, device):
    check_training(te, device, algorithm, as_given=algorithm)


def test_unfused_training(te, device):
    """The control: given a function as its algorithm, Transformer Engine does the update in torch."""
    check_training(te, device, "max", as_given=lambda history: history.max(dim=0).values)


def run_fused_kernel(history, scale, fp8, algorithm):
    """Update `history` and `scale` in place. Each column of `history` is one tensor's."""
    module_name = "transformer_engine_torch" if RELEASE >= (1, 8) else "transformer_engine_extensions"
    native = importlib.import_module(module_name)
    dtype = getattr(native.DType, f"kFloat8{fp8.upper()}")
    kernel = native.fused_amax_and_scale_update_after_reduction
    newest = history[0].clone()
    margin = 0.0
    if RELEASE >= (2, 0):
        kernel(newest, [history], [scale], algorithm, dtype, margin)
    else:
        inverse_scale = 1 / scale
        kernel(newest, [history], [scale], [inverse_scale], algorithm, dtype, margin)


@pytest.mark.parametrize(("fp8", "algorithm"), [("e4m3", "max"), ("e5m2", "most_recent")])
def test_fused_kernel(fp8, algorithm, te, device):
    first_scale = 3.0
    rows = torch.tensor(list(HISTORIES.values()), device=device)
    history = rows.t().contiguous()
    scale = torch.full((len(HISTORIES),), first_scale, device=device)

    run_fused_kernel(history, scale, fp8, algorithm)

    for column, (name, first_history) in enumerate(HISTORIES.items()):
        expected = update(first_history, first_scale, fp8, algorithm)
        assert_state(history[:, column].tolist(), scale[column].item(), expected, name)
