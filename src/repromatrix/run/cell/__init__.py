"""The life of one cell. Start at lifecycle.py."""
