"""Conditions: the one language of `exclude`, `--cells`, needs and known issues."""
