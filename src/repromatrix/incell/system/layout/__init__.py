"""A cell's Python, its programs and its folders."""

import sys

if sys.platform == "win32":
    from .windows import *
else:
    from .posix import *
