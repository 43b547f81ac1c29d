"""Networks and polynomials: what they compute, their domains, and how they are stored."""
