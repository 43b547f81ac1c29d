"""The kinds of model: what they compute, their domains, and how they are stored."""
