"""The process that does one job: a script, some work for pytest, or the probe."""
