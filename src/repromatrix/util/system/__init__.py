"""What differs between operating systems on the host. Each module is one seam; a cell's are in `incell/system`."""
