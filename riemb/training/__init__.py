"""The training loop, the fitting of new documents, and several processes."""
