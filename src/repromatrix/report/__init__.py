"""Private. A run, in each format that people and programs read."""
