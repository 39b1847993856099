"""A job that runs a file as `python FILE`, and learns what became of the tests in it."""
