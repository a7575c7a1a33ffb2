"""What a model is made of, said once for every engine."""
