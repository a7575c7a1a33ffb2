"""Turns a corpus into batches of row numbers."""
