"""Word and document embeddings on Riemannian manifolds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riemb.api import train
    from riemb.evaluation.tasks import evaluate
    from riemb.exporting import export
    from riemb.induction import induce_senses, literalness
    from riemb.model import Model, load
    from riemb.postprocessing import all_but_the_top, isotropy
    from riemb.sentences import SentenceEncoder

__version__ = "0.1.0"
__all__ = [
    "Model",
    "SentenceEncoder",
    "all_but_the_top",
    "evaluate",
    "export",
    "induce_senses",
    "isotropy",
    "literalness",
    "load",
    "train",
]

# Loaded on first use, so that `import riemb` does not wait for torch.
_HOMES = {
    "Model": "riemb.model",
    "load": "riemb.model",
    "train": "riemb.api",
    "evaluate": "riemb.evaluation.tasks",
    "export": "riemb.exporting",
    "induce_senses": "riemb.induction",
    "literalness": "riemb.induction",
    "all_but_the_top": "riemb.postprocessing",
    "isotropy": "riemb.postprocessing",
    "SentenceEncoder": "riemb.sentences",
}
_MODULES = ("estimators", "geometry", "nn")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"riemb.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'riemb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
