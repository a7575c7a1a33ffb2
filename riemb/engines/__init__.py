"""The engines, which take a recipe's optimizer steps."""
