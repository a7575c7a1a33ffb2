"""Sampler, objectives, optimizers, engines and the loop. Nothing here is public."""
