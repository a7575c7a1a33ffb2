"""Scores for trained models, one file to a task."""
