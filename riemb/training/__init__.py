"""The plan of a run, the training loop, several processes, and the fitting of new documents."""
