"""The process that does one job: a script, a test, a listing of tests or the probe."""
