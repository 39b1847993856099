"""Runs torch's own samples of an operator on a device, and checks each against the CPU."""

import importlib.util
import itertools
import sys
import types
import unittest

import pytest
import torch

SAMPLES_LISTED = 48
SAMPLES_RUN = 4
DTYPES = (torch.float32, torch.complex64, torch.int64, torch.bool)  # the first that an operator takes
TOLERANCE = 1e-3  # both absolute and relative; several times what float32 gives in another order of summing
ONE_DEVICE_ONLY = "left out: it does not run on both the CPU and a GPU"


def load_operators():
    """Return torch's operator database by name. It is private, so any release may break this."""
    if importlib.util.find_spec("expecttest") is None:  # only the base class of torch's own tests needs it
        sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase)
    from torch.testing._internal.common_methods_invocations import op_db

    operators = {}
    for operator in op_db:
        name = ".".join(filter(None, [operator.name, operator.variant_test_name]))
        operators[name] = operator
    return operators


def check(operator, device):
    """Fail if a sample gives another result on the device than on the CPU. Skip if none has a reference."""
    dtype = shared_dtype(operator, device)
    torch.manual_seed(0)
    compared = 0
    for sample in chosen(operator.sample_inputs(device, dtype)):
        on_cpu = sample.transform(to_cpu)
        if "device" in on_cpu.kwargs:
            on_cpu.kwargs["device"] = "cpu"
        try:
            expected = call(operator, on_cpu)
        except Exception as error:
            print(f"the CPU refuses a sample: {error}")
            continue
        assert_same(call_on_device(operator, sample), expected, f"{operator.name} in {dtype}")
        compared += 1
    if not compared:
        pytest.skip("left out: the CPU takes none of its samples")


def shared_dtype(operator, device):
    on_device = operator.supported_dtypes(torch.device(device).type)
    for dtype in DTYPES:
        if dtype in on_device and dtype in operator.supported_dtypes("cpu"):
            return dtype
    pytest.skip(ONE_DEVICE_ONLY)


def chosen(samples):
    """Return the largest few. The first are often scalars or empty, and start no kernel."""
    listed = list(itertools.islice(samples, SAMPLES_LISTED))
    listed.sort(key=size_of, reverse=True)
    return listed[:SAMPLES_RUN]


def size_of(sample):
    return sample.input.numel() if isinstance(sample.input, torch.Tensor) else 1


def to_cpu(value):
    return value.to("cpu", copy=True) if isinstance(value, torch.Tensor) else value


def call(operator, sample):
    result = operator(sample.input, *sample.args, **sample.kwargs)
    return sample.output_process_fn_grad(result)  # it drops what torch leaves unspecified, for many operators


def call_on_device(operator, sample):
    try:
        return call(operator, sample)
    except NotImplementedError as error:
        if not str(error).startswith("Could not run"):  # the dispatcher's words. A missing kernel image has others.
            raise
        pytest.skip(ONE_DEVICE_ONLY)


def assert_same(actual, expected, what):
    try:
        torch.testing.assert_close(actual, expected, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True, check_device=False)
    except AssertionError as error:
        raise AssertionError(f"wrong values from {what}: {' '.join(str(error).split())}") from None
