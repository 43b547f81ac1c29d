"""Switches off each selection rule and heuristic in turn. docs/ablation.md has the method."""
