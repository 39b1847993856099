"""How a job and the supervisor talk: through named pipes on Linux, and elsewhere through files."""

import sys
from typing import TYPE_CHECKING

from .. import PORTABLE

if sys.platform == "win32":
    from .windows import *
elif TYPE_CHECKING or not PORTABLE:
    from .linux import *
else:
    from .posix import *
