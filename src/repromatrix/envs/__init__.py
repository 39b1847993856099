"""Private. Builds Python environments: uv, indexes, layers and the cache."""
