"""Many cases through the board's own code: read or sample them, run them in blocks, report the results."""
