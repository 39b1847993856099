"""`python warm_up.py PACKAGE...` leaves bytecode in a new environment, while that can still be written.

It covers what repros commonly import, and all of each named package. Without it every `import torch` takes twice as
long. Compiling everything takes three times as long as this.
"""

import compileall
import contextlib
import importlib.metadata
import os
import subprocess
import sys

USE_TORCH = """
import torch
torch.testing.assert_close(1, 1)
torch.optim.SGD([torch.ones(1, requires_grad=True)], 1).step()
"""
USE_PYTEST_AND_NUMPY = """
import pytest
pytest.main(['--collect-only', '-pno:cacheprovider', '--ignore-glob=*'])
import numpy.random, numpy.testing
"""
LONGEST_STEP_SECONDS = 600


def main() -> None:
    steps = [subprocess.Popen([sys.executable, "-I", "-c", code]) for code in (USE_TORCH, USE_PYTEST_AND_NUMPY)]
    for package in sys.argv[1:]:
        _compile_package(package)
    for step in steps:
        with contextlib.suppress(subprocess.TimeoutExpired):
            step.wait(LONGEST_STEP_SECONDS)
        step.kill()
    os._exit(0)


def _compile_package(name: str) -> None:
    try:
        files = importlib.metadata.files(name) or []
    except importlib.metadata.PackageNotFoundError:
        return
    for file in files:
        if file.suffix == ".py":
            compileall.compile_file(str(file.locate()), quiet=2)


if __name__ == "__main__":
    main()
