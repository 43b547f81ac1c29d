"""Building a network from the arithmetic that another tool describes."""
