name: docstrings
