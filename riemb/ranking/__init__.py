"""Scores documents for a query, wherever they are kept."""
