"""Private. Plumbing that knows nothing of cells or results."""
