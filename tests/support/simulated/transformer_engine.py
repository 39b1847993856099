"""A pytest plugin that stands in for Transformer Engine on the CPU: its names and signatures, release by release.

SIMULATED_FAULT is "old-driver" (the fused kernel cannot launch) or "power-of-two" (it rounds the scale), if anything.
"""

import contextlib
import os
import sys
from importlib.metadata import version
from types import SimpleNamespace

import pytest
import torch

MAJOR, MINOR, *_ = version("transformer_engine").split(".")
RELEASE = (int(MAJOR), int(MINOR))
FAULT = os.environ.get("SIMULATED_FAULT")
DTYPE = SimpleNamespace(kFloat8E4M3=448.0, kFloat8E5M2=57344.0)  # each type stands for its largest number
FLOAT32_MAX = torch.finfo(torch.float32).max
HISTORY_LENGTH = 4

layers = []


def roll_and_rescale(history, scale, amax, largest, margin):
    used = history[0] != 0
    target = torch.full_like(amax, largest / 2**margin)
    new_scale = (target / amax).clamp(max=FLOAT32_MAX)
    scale.copy_(torch.where(used & amax.isfinite(), new_scale, scale))
    history.copy_(torch.where(used, history.roll(-1, 0), history))
    history[0] = 0


def fused_update_2x(newest, histories, scales, algorithm, dtype, margin):
    if FAULT == "old-driver":
        raise RuntimeError("in function amax_and_scale_update_after_reduction: CUDA Error: operation not supported")
    (history,) = histories
    (scale,) = scales
    amax_by_algorithm = {
        "max": history.nan_to_num(nan=0, posinf=torch.inf).amax(0),
        "most_recent": newest,
    }
    roll_and_rescale(history, scale, amax_by_algorithm[algorithm], dtype, margin)
    if FAULT == "power-of-two":
        scale.copy_(2 ** scale.log2().floor())


def fused_update_1x(newest, histories, scales, inverse_scales, algorithm, dtype, margin):
    fused_update_2x(newest, histories, scales, algorithm, dtype, margin)
    inverse_scales[0].copy_(1 / scales[0])


def scaling_state(tensors):
    return SimpleNamespace(amax_history=torch.zeros(HISTORY_LENGTH, tensors), scale=torch.ones(tensors))


class Linear(torch.nn.Linear):
    def __init__(self, in_features, out_features):
        super().__init__(in_features, out_features)
        self.fp8_meta = {
            "scaling_fwd": scaling_state(tensors=3),
            "scaling_bwd": scaling_state(tensors=2),
        }
        layers.append(self)

    def forward(self, input):
        self.record("scaling_fwd", input, self.weight)
        output = super().forward(input)
        output.register_hook(self.on_gradient)
        return output

    def on_gradient(self, gradient):
        self.record("scaling_bwd", gradient)
        self.update("scaling_bwd", DTYPE.kFloat8E5M2)

    def record(self, key, *tensors):
        for column, tensor in enumerate(tensors):
            self.fp8_meta[key].amax_history[0, column] = tensor.detach().abs().max()

    def update(self, key, dtype):
        history = self.fp8_meta[key].amax_history
        scale = self.fp8_meta[key].scale
        algorithm = self.recipe.amax_compute_algo
        margin = self.recipe.margin
        if callable(algorithm):
            roll_and_rescale(history, scale, algorithm(history), dtype, margin)
        else:
            fused_update_2x(history[0].clone(), [history], [scale], algorithm, dtype, margin)


@contextlib.contextmanager
def autocast(enabled=True, recipe=None):
    yield
    layer = layers[-1]
    layer.recipe = recipe
    layer.update("scaling_fwd", DTYPE.kFloat8E4M3)


def fp8_autocast(enabled=True, fp8_recipe=None):
    return autocast(enabled, fp8_recipe)


def add_module(name, **members):
    sys.modules[name] = SimpleNamespace(**members)


def add_modules():
    formats = SimpleNamespace(HYBRID=None)
    add_module("transformer_engine.common.recipe", DelayedScaling=SimpleNamespace, Format=formats)

    if RELEASE >= (2, 9):
        add_module("transformer_engine.pytorch", Linear=Linear, autocast=autocast)
    else:
        add_module("transformer_engine.pytorch", Linear=Linear, fp8_autocast=fp8_autocast)

    manager = SimpleNamespace(is_fp8_available=lambda: (True, ""))
    add_module("transformer_engine.pytorch.fp8", FP8GlobalStateManager=manager)

    native = "transformer_engine_torch" if RELEASE >= (1, 8) else "transformer_engine_extensions"
    fused_update = fused_update_2x if RELEASE >= (2, 0) else fused_update_1x
    add_module(native, DType=DTYPE, fused_amax_and_scale_update_after_reduction=fused_update)


add_modules()


@pytest.fixture
def device():
    """In a real cell, repromatrix's own plugin gives this."""
    return "cpu"
