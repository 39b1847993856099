"""A whole backend in one file, as an example. It runs cells on this Python, with the variable IN_TOY set."""

import subprocess
import sys

from repromatrix.backends import variables
from repromatrix.backends.processes import ProcessConnection
from repromatrix.backends.protocol import ENTRY

LOCATION = "support.toy_backend:ToyBackend"  # what BACKENDS holds for it
ENVIRON = {**variables.MINIMAL, "IN_TOY": "1"}


class ToyBackend:
    runs_host_pythons = True

    def __init__(self, context):
        pass

    def suits(self, cell):
        return False  # it is used only when asked for by name

    def obstacle(self, cell, gpus):
        if cell.get("interpreter") != sys.executable:
            return "the toy backend has only one Python"
        return None

    def has_python(self, version):
        return False

    def prepare(self, cell, python_version, say, held):
        return ToyRuntime()

    def clean(self):
        return "3 broken toys"


class ToyRuntime:
    image = None
    host_python = sys.executable
    renumbers_gpus = False

    def start(self, role, access):
        return ProcessConnection([sys.executable, str(ENTRY), role], ENVIRON)

    def interact(self, arguments, access):
        return subprocess.call([sys.executable, str(ENTRY), *arguments], env=ENVIRON)
