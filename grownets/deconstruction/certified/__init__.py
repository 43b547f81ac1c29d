"""Polynomials that are proven to stay within a tolerance of a network."""
