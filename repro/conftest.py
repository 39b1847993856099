"""Gives `needs` and `device` to plain `pytest repro/`. In a cell, repromatrix provides both."""

import ctypes.util
import functools
import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
import tokenize
import warnings
from pathlib import Path
from typing import NamedTuple

import pytest
from packaging.requirements import InvalidRequirement, Requirement  # which pytest depends on
from packaging.specifiers import SpecifierSet

sys.path.append(str(Path(__file__).parent))  # for the `_` files beside the repros, in any of pytest's import modes

IN_A_CELL = "REPROMATRIX_CELL" in os.environ and "REPROMATRIX_SHELL" not in os.environ  # a shell has plain pytest
AXES = ("torch", "python", "cuda", "rocm", "gpus")
OPERATORS = (">=", "<")  # only these mean in a requirement what they do in a need
NEEDS_COMMENT = re.compile(r"^#\s*repromatrix:\s*needs\s+(.*)", re.MULTILINE)
LEADING_NUMBERS = re.compile(r"\d+(\.\d+)*")


class GpuRuntime(NamedTuple):
    """How to ask a runtime about itself. It gives its version as major * major_unit + minor * minor_unit + patch."""

    axis: str
    library: str
    prefix: str
    major_unit: int
    minor_unit: int


GPU_RUNTIMES = (
    GpuRuntime("cuda", "cudart", "cuda", major_unit=1000, minor_unit=10),
    GpuRuntime("rocm", "amdhip64", "hip", major_unit=10**7, minor_unit=10**5),
)


@functools.lru_cache(maxsize=None)
def gpu_stack():
    """Return the values of `gpus` and of `cuda` or `rocm`, or under "unusable" why torch cannot use the GPU."""
    if importlib.util.find_spec("torch"):
        return gpu_stack_from_torch()
    for runtime in GPU_RUNTIMES:
        stack = gpu_stack_from_runtime(runtime)
        if stack:
            return stack
    return {"gpus": "0"}


def gpu_stack_from_torch():
    import torch

    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if not available:
        return {"unusable": complaints[0].message} if complaints else {"gpus": "0"}
    gpus = str(torch.cuda.device_count())
    if torch.version.hip:
        return {"rocm": torch.version.hip, "gpus": gpus}
    return {"cuda": torch.version.cuda, "gpus": gpus}


def gpu_stack_from_runtime(runtime):
    """Return None if the runtime is not installed, or sees no GPU."""
    path = ctypes.util.find_library(runtime.library)
    if not path:
        return None
    library = ctypes.CDLL(path)
    count = ctypes.c_int()
    status = library[f"{runtime.prefix}GetDeviceCount"](ctypes.byref(count))
    if status != 0 or count.value == 0:
        return None
    version = ctypes.c_int()
    library[f"{runtime.prefix}RuntimeGetVersion"](ctypes.byref(version))
    major, rest = divmod(version.value, runtime.major_unit)
    minor = rest // runtime.minor_unit
    return {runtime.axis: f"{major}.{minor}", "gpus": str(count.value)}


def observe(axis):
    """Return the axis's value in this process, or None if it has none."""
    if axis == "python":
        return platform.python_version()
    if axis in ("cuda", "rocm", "gpus"):
        stack = gpu_stack()
        if "unusable" in stack:  # falling back to the CPU would turn a broken driver green
            pytest.fail(f"torch cannot use the GPU: {stack['unusable']}", pytrace=False)
        return stack.get(axis)
    package = axis.split(".", 1)[-1]  # from "torch" or "packages.NAME"
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def as_requirement(term):
    """Return a need such as "cuda" or "torch>=2.3" as a requirement, or None if it is not that simple."""
    try:
        need = Requirement(term)
    except InvalidRequirement:
        return None
    for bound in need.specifier:
        if bound.operator not in OPERATORS or not LEADING_NUMBERS.fullmatch(bound.version):
            return None
    is_observable = need.name in AXES or need.name.startswith("packages.")
    return need if is_observable else None


def why_unmet(term, observe=observe):
    """Return the reason to skip, or None if the term is met."""
    need = as_requirement(term)
    if need is None:
        return f"needs {term}, which only `repromatrix run` can judge"
    bounds = need.specifier or SpecifierSet(">0")  # so that `gpus` alone asks for one
    version = LEADING_NUMBERS.match(observe(need.name) or "")
    return None if version and version[0] in bounds else f"needs {term}"


def skip_unless(conditions):
    if IN_A_CELL:
        return
    terms = [term.strip() for term in ",".join(conditions).split(",")]
    for term in filter(None, terms):
        reason = why_unmet(term)
        if reason:
            pytest.skip(reason)


class ModuleWithNeeds(pytest.Module):
    def collect(self):
        """Judge the `# repromatrix: needs ...` comments before the file is imported."""
        with self.path.open("rb") as source:
            tokens = tokenize.tokenize(source.readline)
            comments = [token.string for token in tokens if token.type == tokenize.COMMENT]
        skip_unless(NEEDS_COMMENT.findall("\n".join(comments)))
        return super().collect()


def conditions_of(mark):
    """Return a `needs` mark's arguments as conditions: `cuda=12` for the keyword cuda=12, and so on."""
    keywords = dict(mark.kwargs)
    packages = keywords.pop("packages", ())
    if isinstance(packages, str):
        packages = [packages]
    conditions = list(mark.args)
    conditions += [f"{axis}={value}" for axis, value in keywords.items()]
    conditions += [f"packages.{name}" for name in packages]
    return conditions


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*conditions, packages=()): skip unless the stack meets them")
    # pytest has put this module in place of the project's own, which its tests may import by name.
    for _, plugin in config.pluginmanager.list_name_plugin():
        if getattr(plugin, "__name__", "") == "conftest" and plugin.__file__ != __file__:
            sys.modules["conftest"] = plugin


def pytest_pycollect_makemodule(module_path, parent):
    if not IN_A_CELL and b"repromatrix:" in module_path.read_bytes():
        return ModuleWithNeeds.from_parent(parent, path=module_path)


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        skip_unless(conditions_of(mark))


if not IN_A_CELL:

    @pytest.fixture
    def device():
        return "cpu" if observe("gpus") == "0" else "cuda"
