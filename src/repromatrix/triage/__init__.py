"""Private. From results to causes: import, bisect, explain and diff."""
