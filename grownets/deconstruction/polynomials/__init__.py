"""Sparse polynomials fitted to a network."""
