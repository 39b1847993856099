"""What the tests share. Simulated parts are in `simulated`."""
