"""Proven bounds on the distance between two models."""
