"""Leaves bytecode for what repros commonly import, while a new environment can still be written.

Without it every `import torch` takes twice as long; compiling everything takes three times as long as this.
"""

import compileall
import contextlib
import importlib.metadata
import os
import subprocess
import sys

STEPS = (
    "import torch; torch.testing.assert_close(1, 1); torch.optim.SGD([torch.ones(1, requires_grad=True)], 1).step()",
    "import numpy.random, numpy.testing, pytest; pytest.main(['--collect-only', '-pno:cacheprovider', 'bin'])",
)

if __name__ == "__main__":
    steps = [subprocess.Popen([sys.executable, "-I", "-c", step]) for step in STEPS]
    for name in sys.argv[1:]:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            for file in importlib.metadata.files(name) or ():
                if file.suffix == ".py":
                    compileall.compile_file(str(file.locate()), quiet=2)
    for step in steps:
        with contextlib.suppress(subprocess.TimeoutExpired):
            step.wait(600)
        step.kill()
    os._exit(0)
