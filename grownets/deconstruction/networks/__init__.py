"""Smaller networks within a tolerance, by pruning and growing."""
