"""Tests use the real torch, Docker, Slurm, Apptainer and Chromium wherever they can."""

import os
import shutil

import pytest


def missing(reason):
    """A skip on a user's machine, a failure in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must have every real part: {reason}", pytrace=False)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")
