"""Losses, and the optimizers that minimise them."""
