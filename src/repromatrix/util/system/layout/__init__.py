"""Where this system keeps things, and what it says of its files and its memory."""

import sys

if sys.platform == "win32":
    from repromatrix.util.system.layout.windows import *
else:
    from repromatrix.util.system.layout.posix import *
