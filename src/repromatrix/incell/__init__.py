"""Private. Runs inside a cell, on Python 3.8 or newer. Loaded by path, never through the package."""
