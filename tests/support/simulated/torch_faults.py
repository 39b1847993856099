"""A pytest plugin that simulates the faults named in SIMULATED_FAULTS inside a real torch, on the CPU."""

import os
import warnings

import torch

FAULTS = os.environ["SIMULATED_FAULTS"].split()
real_linear, real_mv, real_to = torch.nn.functional.linear, torch.mv, torch.Tensor.to


def linear(input, weight, bias=None):
    if bias is not None and "fallback" in FAULTS:
        warnings.warn("gemm_and_bias error. Will attempt to recover by calling unfused cublas path.", stacklevel=2)
    if bias is not None and "misaligned-bias" in FAULTS and bias.data_ptr() % 16:
        bias = bias.roll(1)
    return real_linear(input, weight, bias)


def mv_in_float32(matrix, vector):
    return real_mv(matrix.float(), vector.float()).to(matrix.dtype)


def to_without_subnormals(tensor, *arguments):
    if arguments[0] in (torch.float8_e4m3fn, torch.float8_e5m2):
        tensor = tensor * (tensor.abs() >= torch.finfo(arguments[0]).tiny)
    return real_to(tensor, *arguments)


torch.nn.functional.linear = linear
if "mv-in-float32" in FAULTS:
    torch.mv = mv_in_float32
if "no-fp8-subnormals" in FAULTS:
    torch.Tensor.to = to_without_subnormals
