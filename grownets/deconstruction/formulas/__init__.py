"""The search for formulas: grown by neutral edits, and pruned by Optimal Brain Surgeon."""
