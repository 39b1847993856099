"""What the supervisor makes in each job's folder."""

EVENTS = "events"  # what the job tells the supervisor
ANSWERS = "answers"  # what the supervisor answers
OUTPUT = "output"  # what the job prints

READ_BYTES = 64 * 1024
