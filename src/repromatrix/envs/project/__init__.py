"""What the project under test requires, and the versions that follow from that."""
