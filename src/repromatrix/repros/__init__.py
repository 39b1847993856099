"""Private. Finds the repros, and reads what their text declares."""
