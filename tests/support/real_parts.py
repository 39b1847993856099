"""Tests use the real torch, Docker, Slurm, Apptainer and Chromium wherever they can."""

import os
import shutil

import pytest


def missing(reason):
    """Skip the test on a user's machine, and fail it in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must have every real part: {reason}", pytrace=False)
    pytest.skip(reason)


def program(name):
    """Return the path of a program that the test cannot do without."""
    path = shutil.which(name)
    if path is None:
        missing(f"{name} is not installed")
    return path
