"""The ensemble of networks and boosted trees that small networks and formulas learn from."""
