"""Private. What was found: records, their store, merging, and known issues."""
