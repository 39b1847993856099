"""Private. Runs inside a cell, on Python 3.8 or newer, where it is loaded by path.

The host imports only the types in `wire` and `observed`.
"""
