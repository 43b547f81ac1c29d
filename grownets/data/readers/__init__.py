"""From a table file to columns."""
