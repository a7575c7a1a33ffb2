"""Encoders of texts, on which an index, a classifier and clusters stand."""
