"""From a pasted report to a matrix."""
