"""Word and document embeddings on Riemannian manifolds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riemb.api import train
    from riemb.evaluation.tasks import evaluate
    from riemb.model import Model, load

__version__ = "0.1.0"
__all__ = ["Model", "evaluate", "load", "train"]

# Loaded on first use, so that `import riemb` does not wait for torch.
_HOMES = {
    "Model": "riemb.model",
    "load": "riemb.model",
    "train": "riemb.api",
    "evaluate": "riemb.evaluation.tasks",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'riemb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
