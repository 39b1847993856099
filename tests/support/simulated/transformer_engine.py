"""A pytest plugin that stands in for Transformer Engine on the CPU: its names and signatures, release by release.

SIMULATED_FAULT is "old-driver" (the fused kernel cannot launch) or "power-of-two" (it rounds the scale), if anything.
"""

import contextlib
import os
import sys
from importlib.metadata import version
from types import SimpleNamespace

import torch

RELEASE = tuple(map(int, version("transformer_engine").split(".")[:2]))
FAULT = os.environ.get("SIMULATED_FAULT")
DTYPE = SimpleNamespace(kFloat8E4M3=448.0, kFloat8E5M2=57344.0)
layers = []


def roll_and_rescale(history, scale, amax, largest, margin):
    used = history[0] != 0
    new_scale = (torch.full_like(amax, largest / 2**margin) / amax).clamp(max=torch.finfo(torch.float32).max)
    scale.copy_(torch.where(used & amax.isfinite(), new_scale, scale))
    history.copy_(torch.where(used, history.roll(-1, 0), history))
    history[0] = 0


def fused_2(newest, histories, scales, algorithm, dtype, margin):
    if FAULT == "old-driver":
        raise RuntimeError("in function amax_and_scale_update_after_reduction: CUDA Error: operation not supported")
    (history,), (scale,) = histories, scales
    amax = {"max": history.nan_to_num(0, torch.inf).amax(0), "most_recent": newest}[algorithm]
    roll_and_rescale(history, scale, amax, dtype, margin)
    if FAULT == "power-of-two":
        scale.copy_(2 ** scale.log2().floor())


def fused_1(newest, histories, scales, inverse_scales, algorithm, dtype, margin):
    fused_2(newest, histories, scales, algorithm, dtype, margin)
    inverse_scales[0].copy_(1 / scales[0])


class Linear(torch.nn.Linear):
    def __init__(self, in_features, out_features):
        super().__init__(in_features, out_features)
        self.fp8_meta = {
            key: SimpleNamespace(amax_history=torch.zeros(4, columns), scale=torch.ones(columns))
            for key, columns in (("scaling_fwd", 3), ("scaling_bwd", 2))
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
        history, scale = self.fp8_meta[key].amax_history, self.fp8_meta[key].scale
        algorithm, margin = self.recipe.amax_compute_algo, self.recipe.margin
        if callable(algorithm):
            roll_and_rescale(history, scale, algorithm(history), dtype, margin)
        else:
            fused_2(history[0].clone(), [history], [scale], algorithm, dtype, margin)


@contextlib.contextmanager
def autocast(enabled=True, recipe=None):
    yield
    layers[-1].recipe = recipe
    layers[-1].update("scaling_fwd", DTYPE.kFloat8E4M3)


def fp8_autocast(enabled=True, fp8_recipe=None):
    return autocast(enabled, fp8_recipe)


contexts = {"autocast": autocast} if RELEASE >= (2, 9) else {"fp8_autocast": fp8_autocast}
manager = SimpleNamespace(is_fp8_available=lambda: (True, ""))
native = "transformer_engine_torch" if RELEASE >= (1, 8) else "transformer_engine_extensions"
for name, members in {
    "transformer_engine.common.recipe": {"DelayedScaling": SimpleNamespace, "Format": SimpleNamespace(HYBRID=None)},
    "transformer_engine.pytorch": {"Linear": Linear, **contexts},
    "transformer_engine.pytorch.fp8": {"FP8GlobalStateManager": manager},
    native: {"DType": DTYPE, "fused_amax_and_scale_update_after_reduction": fused_2 if RELEASE >= (2, 0) else fused_1},
}.items():
    sys.modules[name] = SimpleNamespace(**members)
