"""Observing what is really in a cell. Every job imports `gpu_use`, so this file must import nothing that is slow."""
