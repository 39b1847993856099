"""Private. What was asked: from a file to cells, and conditions on them. Pure."""
