"""How the zygote imports pytest."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator

from .. import PACKAGE
from ..wire import JobDefaults


def warm_up_pytest(defaults: JobDefaults) -> None:
    """Import pytest's plugins and fill its caches, by running one session with none of the project's files."""
    import pytest

    importlib.import_module(f"{PACKAGE}.job.tests.main")
    usual_environ = dict(os.environ)
    os.environ.pop("PYTEST_ADDOPTS", None)
    os.environ.pop("PYTEST_PLUGINS", None)
    if defaults["has_project"]:  # it may be a plugin itself, and is user code
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        os.environ["PYTEST_PLUGINS"] = "xdist.plugin"

    options = ["-c", os.devnull, "--noconftest", "--capture=no", "-p", "no:cacheprovider"]
    with tempfile.TemporaryDirectory() as empty_folder, contextlib.suppress(Exception):
        os.chdir(empty_folder)
        pytest.main([*options, "--rootdir", empty_folder, empty_folder])

    os.chdir(defaults["root"])
    os.environ.clear()
    os.environ.update(usual_environ)


@contextlib.contextmanager
def on_path(folders: list[str]) -> Iterator[None]:
    """Put folders at the end of sys.path for a while."""
    sys.path.extend(folders)
    yield
    for folder in folders:
        sys.path.remove(folder)
