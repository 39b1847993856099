"""Lets the repros import the `_` files beside them, whichever import mode pytest is in."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))
