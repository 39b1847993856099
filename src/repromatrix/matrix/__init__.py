"""Private. What was asked for: the table of axes, cells, conditions on them, and the matrix file."""
