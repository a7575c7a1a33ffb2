"""Edges as data: their files, and the pairs of nodes that a model trains on."""
