"""Finds the documents that answer a query."""
