"""The families of models, one to a file. `registry.py` lists them."""
