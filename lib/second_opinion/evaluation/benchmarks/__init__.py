"""Compare optimizers on standard functions, on a tuning problem, or on a given objective."""
