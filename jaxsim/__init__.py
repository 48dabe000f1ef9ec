"""Approximate Bayesian computation for hybridization and synchronous divergence."""
