"""Runs every repro in a cell whose stack has been confirmed. `measurement.py` has the steps."""
