"""Child processes that do not outlive this one."""

import sys

if sys.platform == "win32":
    from repromatrix.util.system.processes.windows import *
else:
    from repromatrix.util.system.processes.posix import *
