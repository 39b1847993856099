"""What the cell lacks is an error, even where torch.compile wraps it. tests/wheels has the real torch raise these."""

import sys
import sysconfig

import pytest

from repromatrix.incell.job.exceptions import finding_for

NO_HEADER = "C++ compile error\n\nOutput:\nmain.cpp:1:10: fatal error: Python.h: No such file or directory"


class BackendCompilerFailed(RuntimeError):
    def __init__(self, inner):
        super().__init__(f"backend='inductor' raised:\n{type(inner).__name__}: {inner}")
        self.inner_exception = inner


@pytest.fixture
def headers(tmp_path, monkeypatch):
    """An empty folder for Python's headers."""
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setattr(sysconfig, "get_config_var", lambda name: str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("inner", "advice"),
    [
        (ModuleNotFoundError("No module named 'setuptools'", name="setuptools"), "Add its package to `install`"),
        (RuntimeError("No working C++ compiler found in torch._inductor.config.cpp.cxx"), "Install g++"),
        (RuntimeError("Failed to find C compiler. Please specify via CC environment variable."), "Install g++"),
        (RuntimeError(NO_HEADER), "Install Python's headers"),
        (FileNotFoundError(2, "No such file or directory", "openssl"), "Install openssl"),
    ],
)
def test_a_missing_part_is_an_error_that_names_it(inner, advice, headers, monkeypatch):
    monkeypatch.setitem(sys.modules, "setuptools", None)
    monkeypatch.setenv("PATH", str(headers))
    finding = finding_for(BackendCompilerFailed(inner))
    assert finding["outcome"] == "error"
    assert finding["message"].startswith(type(inner).__name__)
    assert advice in finding["message"]


@pytest.mark.parametrize(
    "inner",
    [
        RuntimeError(NO_HEADER),
        RuntimeError("C++ compile error\n\nOutput:\nmain.cpp:9:1: error: 'tmp3' was not declared"),
        ModuleNotFoundError("No module named 'json.moved'", name="json.moved"),
    ],
)
def test_the_same_words_are_a_failure_if_nothing_is_missing(inner, headers):
    (headers / "Python.h").touch()
    assert finding_for(BackendCompilerFailed(inner))["outcome"] == "fail"
