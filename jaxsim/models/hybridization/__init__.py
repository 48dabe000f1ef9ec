"""Hybridization and lineage sorting: species networks and the gene trees inside them."""
