"""Whether printed scores can come from a test set. It needs no data, and one row needs NumPy alone."""
