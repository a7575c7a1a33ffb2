"""Classifies and clusters texts."""
