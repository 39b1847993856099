"""Private. What exists: torch builds, this host's GPUs, and the observed stack against the declared one."""
