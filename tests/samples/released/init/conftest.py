"""Gives `needs` and `device` to plain `pytest repro/`. In a cell, repromatrix judges needs itself, on more axes."""

import ctypes.util
import functools
import importlib.metadata
import importlib.util
import operator
import os
import platform
import re
import tokenize
import warnings

import pytest

AXES = ("torch", "python", "cuda", "rocm", "gpus")
TERM = re.compile(r"([\w.-]+)\s*(?:(!=|<=|>=|=|<|>)\s*(\d+(?:\.\d+)*(?:\s*\|\s*\d+(?:\.\d+)*)*))?")
COMPARE = {
    "=": operator.eq,
    "!=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@functools.lru_cache(maxsize=None)
def gpu_stack():
    if importlib.util.find_spec("torch"):
        import torch

        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            available = torch.cuda.is_available()
        if available:
            runtime = {"rocm": torch.version.hip} if torch.version.hip else {"cuda": torch.version.cuda}
            return {**runtime, "gpus": str(torch.cuda.device_count())}
        return {"unusable": complaints[0].message} if complaints else {"gpus": "0"}
    for axis, name, prefix, major, minor in (
        ("cuda", "cudart", "cuda", 1000, 10),
        ("rocm", "amdhip64", "hip", 10**7, 10**5),
    ):
        path, count, version = ctypes.util.find_library(name), ctypes.c_int(), ctypes.c_int()
        if path and ctypes.CDLL(path)[f"{prefix}GetDeviceCount"](ctypes.byref(count)) == 0 and count.value:
            ctypes.CDLL(path)[f"{prefix}RuntimeGetVersion"](ctypes.byref(version))
            return {axis: f"{version.value // major}.{version.value % major // minor}", "gpus": str(count.value)}
    return {"gpus": "0"}


def observe(axis):
    if axis == "python":
        return platform.python_version()
    if axis in ("cuda", "rocm", "gpus"):
        if "unusable" in gpu_stack():  # falling back to the CPU would turn a broken driver green
            pytest.fail(f"torch cannot use the GPU: {gpu_stack()['unusable']}", pytrace=False)
        return gpu_stack().get(axis)
    try:
        return importlib.metadata.version(axis.split(".", 1)[-1])
    except importlib.metadata.PackageNotFoundError:
        return None


def numbers(version):
    return [int(part) for part in re.match(r"[\d.]*", version).group().split(".") if part]


def why_unmet(term, observe=observe):
    match = TERM.fullmatch(term)
    if not match or not (match[1] in AXES or match[1].startswith("packages.")):
        return f"needs {term}, which only `repromatrix run` can judge"
    axis, sign, wanted = match.groups()
    found = observe(axis)
    met = found is not None and (axis, found) != ("gpus", "0")
    if sign:  # at the precision written: 2.5.1 meets <=2.5
        options = [numbers(option.strip()) for option in wanted.split("|")] if found else []
        met = any(COMPARE[sign]((numbers(found) + [0] * 9)[: len(option)], option) for option in options)
        met = met != (sign == "!=")
    return None if met else f"needs {term}"


def skip_unless(conditions):
    if "REPROMATRIX_CELL" not in os.environ:
        for term in filter(None, map(str.strip, ",".join(conditions).split(","))):
            reason = why_unmet(term)
            if reason:
                pytest.skip(reason)


class ModuleWithNeeds(pytest.Module):
    def collect(self):
        """A `# repromatrix: needs ...` comment is judged before the file is imported."""
        with self.path.open("rb") as source:
            comments = [token.string for token in tokenize.tokenize(source.readline) if token.type == tokenize.COMMENT]
        skip_unless(re.findall(r"^#\s*repromatrix:\s*needs\s+(.*)", "\n".join(comments), re.MULTILINE))
        return super().collect()


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*conditions, packages=()): skip unless the stack meets them")


def pytest_pycollect_makemodule(module_path, parent):
    if "REPROMATRIX_CELL" not in os.environ and b"repromatrix:" in module_path.read_bytes():
        return ModuleWithNeeds.from_parent(parent, path=module_path)


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        packages = mark.kwargs.get("packages", ())
        packages = [packages] if isinstance(packages, str) else packages
        axes = [f"{axis}={value}" for axis, value in mark.kwargs.items() if axis != "packages"]
        skip_unless([*mark.args, *axes, *(f"packages.{name}" for name in packages)])


@pytest.fixture
def device():
    if "REPROMATRIX_CELL" in os.environ:
        return os.environ["REPROMATRIX_DEVICE"]
    return "cpu" if observe("gpus") == "0" else "cuda"
