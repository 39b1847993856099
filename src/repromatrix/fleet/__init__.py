"""Private. Spreads cells over many machines: runners, GitHub's shards and Slurm."""
