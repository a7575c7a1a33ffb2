"""The typed settings, Hydra, and a run's identity."""
