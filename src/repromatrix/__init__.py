"""Run small repros over a matrix of GPU stacks.

The public Python surface is `repromatrix.sessions.register`. Every other module is private.
"""

__version__ = "0.1.0"
