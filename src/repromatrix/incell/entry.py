"""`python entry.py ROLE [ARGUMENT]`: loads this folder as a package, under a name that no repro will want."""

import importlib
import importlib.util
import os
import sys

PACKAGE = "_repromatrix_incell"
ROLES = {"supervise": "supervisor", "zygote": "zygote", "fresh": "child", "survey": "survey", "shell": "shell"}

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(here, "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.{ROLES[sys.argv[1]]}").main(*sys.argv[2:])
