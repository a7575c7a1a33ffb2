"""Word and document embeddings on Riemannian manifolds."""

import lazy_loader

# The names of `__init__.pyi` are loaded on first use, so `import riemb` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
