"""Maps of texts, words and nodes in the plane."""
