"""Private. Environments, and the places where they run."""
