"""Networks from other tools, and saved models."""
