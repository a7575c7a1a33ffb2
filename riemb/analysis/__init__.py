"""Neighbours, senses, analogies, isotropy, alignment and export."""
