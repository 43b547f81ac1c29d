"""Policy distillation: formulas that act as a network does."""
