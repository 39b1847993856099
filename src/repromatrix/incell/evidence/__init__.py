"""What a repro's own process can tell about itself: what it read, which copies it imported, and its GPUs' faults."""
