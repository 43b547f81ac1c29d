"""Proofs for networks of ReLU-like units: linear relaxations, refined depth first."""
