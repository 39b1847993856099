"""Locks on files, which end with their holder."""

import sys

if sys.platform == "win32":
    from repromatrix.util.system.locks.windows import *
else:
    from repromatrix.util.system.locks.posix import *
