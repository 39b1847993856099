"""From an issue's text to a verdict for each stack, and a comment."""
