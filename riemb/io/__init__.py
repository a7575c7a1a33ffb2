"""Bytes to lines, tables and records; files of word vectors; the one safe write."""
