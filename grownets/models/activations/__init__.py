"""Activations: each is a name plus constants, with a value, a derivative and a series.

A new one needs an entry in `catalogue.py`, its compiled value and series in `values.py`, and its
derivatives and their turning points in `ranges.py`. Every exporter derives its code from the entry.
"""
