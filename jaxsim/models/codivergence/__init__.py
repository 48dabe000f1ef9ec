"""Synchronous divergence of taxon pairs: the hierarchical model of msBayes."""
