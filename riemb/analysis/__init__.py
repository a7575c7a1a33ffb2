"""Searches and measurements on trained tables. `riemb.Model` is their public face."""
