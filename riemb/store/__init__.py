"""A run in memory and in its folder, and the migration of older formats."""
