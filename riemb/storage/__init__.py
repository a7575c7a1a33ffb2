"""The run folder. Its format is public; this code is not."""
