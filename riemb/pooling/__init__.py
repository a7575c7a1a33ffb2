"""The mathematics that turns the vectors of a text into a density."""
