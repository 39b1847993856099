"""Runs each cell as a Slurm job."""
