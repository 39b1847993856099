"""A pytest plugin that simulates the faults named in SIMULATED_FAULTS inside a real torch, on the CPU."""

import os
import warnings

import torch

FAULTS = os.environ["SIMULATED_FAULTS"].split()
ALIGNMENT_BYTES = 16

real_linear = torch.nn.functional.linear
real_mv = torch.mv
real_to = torch.Tensor.to


def faulty_linear(input, weight, bias=None):
    if bias is not None:
        if "fallback" in FAULTS:
            warnings.warn("gemm_and_bias error. Will attempt to recover by calling unfused cublas path.", stacklevel=2)
        is_aligned = bias.data_ptr() % ALIGNMENT_BYTES == 0
        if "misaligned-bias" in FAULTS and not is_aligned:
            bias = bias.roll(1)
    return real_linear(input, weight, bias)


def mv_in_float32(matrix, vector):
    product = real_mv(matrix.float(), vector.float())
    return product.to(matrix.dtype)


def to_without_subnormals(tensor, target, *arguments):
    if target in (torch.float8_e4m3fn, torch.float8_e5m2):
        is_normal = tensor.abs() >= torch.finfo(target).tiny
        tensor = tensor * is_normal
    return real_to(tensor, target, *arguments)


torch.nn.functional.linear = faulty_linear
if "mv-in-float32" in FAULTS:
    torch.mv = mv_in_float32
if "no-fp8-subnormals" in FAULTS:
    torch.Tensor.to = to_without_subnormals


def off_by_a_tenth(function):
    return lambda *arguments, **keywords: function(*arguments, **keywords) * 1.1


if "off-by-a-tenth" in FAULTS:
    functional = torch.nn.functional
    real_compile = torch.compile
    functional.conv2d = off_by_a_tenth(functional.conv2d)
    functional.scaled_dot_product_attention = off_by_a_tenth(functional.scaled_dot_product_attention)
    torch.compile = lambda *arguments, **keywords: off_by_a_tenth(real_compile(*arguments, **keywords))
    torch.distributed.all_reduce = lambda values: values.mul_(1.1)
