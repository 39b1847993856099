"""Finds the version at which an outcome changes."""
