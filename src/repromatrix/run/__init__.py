"""Private. Doing a run: the plan, the schedule, GPU leases and the life of one cell."""
