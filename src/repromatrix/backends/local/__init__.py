"""Cells as plain processes of this host."""
