"""Settings for all tests."""

from hypothesis import settings

# Seeded, so that a failure is the change's fault and not luck's. No deadline, since no test may depend on speed.
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
