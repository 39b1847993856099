"""What differs between operating systems. Each folder here is one seam, and offers the same names on all of them.

    processes    holding, measuring and ending a job's processes
    pipes        how a job and the supervisor talk
    inspection   what a job's process can say of itself: its stack, its memory, its GPU
    layout       where a Python environment keeps things
    loader       the libraries that are loaded

Linux has a path of its own, with forks and watched copies of the project. The portable path serves all the others.
"""

import os
import signal
import sys

HAS_SYMLINKS = sys.platform != "win32"  # there they take a privilege that users lack
PORTABLE = not (sys.platform == "linux" and os.path.isdir("/proc/self") and hasattr(signal, "SIGRTMIN"))
