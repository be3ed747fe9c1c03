"""Monte Carlo studies of the methods against a known truth."""
