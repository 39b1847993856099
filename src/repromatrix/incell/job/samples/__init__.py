"""What a repro gives to be compared, beyond its outcome."""
