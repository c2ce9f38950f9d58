"""Our counterparts of the two papers' experiments, on simulated data."""
