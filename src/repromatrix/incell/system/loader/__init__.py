"""The shared libraries that a process has loaded, and what their files are called."""

import sys

if sys.platform == "win32":
    from .windows import *
else:
    from .posix import *
