"""The first process of a cell, which starts each job and enforces its limits."""
