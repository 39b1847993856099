- {id: a, repro: earlier.py}
# This run has no new failure.
