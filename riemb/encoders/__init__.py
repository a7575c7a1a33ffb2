"""From a text's tokens to vectors, and from those to one point."""
