"""Cells in Apptainer."""
