"""Taylor series of networks."""
