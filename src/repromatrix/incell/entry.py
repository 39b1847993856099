"""`python entry.py ROLE [ARGUMENT]` starts each of a cell's processes."""

import importlib
import importlib.util
import os
import sys

PACKAGE = "_repromatrix_incell"  # a name that no repro will want
# The keys are the values of wire.Role, which cannot be imported until the package is loaded.
MODULE_OF_ROLE = {
    "supervise": "supervisor.main",
    "zygote": "zygote.main",
    "fresh": "job.main",
    "survey": "probe.survey",
    "rank": "job.script.torchrun",
    "shell": "shell",
}


def _take_off_the_path(folder: str) -> None:
    """Undo Python's putting a script's folder on sys.path, where our modules would shadow a repro's."""
    real_folder = os.path.realpath(folder)
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != real_folder]


def _load_package(folder: str) -> None:
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec is not None and spec.loader is not None
    package = importlib.util.module_from_spec(spec)
    sys.modules[PACKAGE] = package
    spec.loader.exec_module(package)


if __name__ == "__main__":  # multiprocessing imports this file again in each process that a test spawns
    here = os.path.dirname(os.path.abspath(__file__))
    _take_off_the_path(here)
    _load_package(here)
    role, *arguments = sys.argv[1:]
    module = importlib.import_module(f"{PACKAGE}.{MODULE_OF_ROLE[role]}")
    module.main(*arguments)
