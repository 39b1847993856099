"""What a job's process can say of itself: its stack, its memory, and whether it has used a GPU."""

import sys
from typing import TYPE_CHECKING

from .. import PORTABLE

if sys.platform == "win32":
    from .windows import *
elif TYPE_CHECKING or not PORTABLE:
    from .linux import *
else:
    from .posix import *
