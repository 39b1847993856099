"""Process trees. On the portable path, `Group` holds one: a job object, or a process group."""

import sys
from typing import TYPE_CHECKING

from .. import PORTABLE

if sys.platform == "win32":
    from .windows import *
elif TYPE_CHECKING or not PORTABLE:
    from .linux import *
else:
    from .posix import *
