"""CMA-ES over the weights of a policy, which grows richer when the search stalls."""
