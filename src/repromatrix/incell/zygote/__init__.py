"""The process that imports torch and pytest once, and forks for each job."""
