"""Searches and measurements on trained tables, and their export. `riemb` is their public face."""
