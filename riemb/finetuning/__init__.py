"""Fine-tunes a transformer for the score of an index."""
