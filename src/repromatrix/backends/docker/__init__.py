"""Cells in Docker or Podman."""
