"""From a matrix file to cells and settings."""
