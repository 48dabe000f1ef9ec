"""Validated models and their priors, composed from kernels."""
