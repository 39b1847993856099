"""The jobs that pytest does: finding files, collecting one, running its tests, and running a whole suite."""
