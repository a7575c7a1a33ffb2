"""Maps of texts in the plane."""
