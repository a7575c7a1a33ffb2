"""Word and document embeddings on Riemannian manifolds."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from riemb._moved import MovedModules

if TYPE_CHECKING:
    from riemb.aligning import align
    from riemb.api import train
    from riemb.evaluation.tasks import evaluate
    from riemb.indexing import index
    from riemb.model import Model, load
    from riemb.queries.export import export
    from riemb.queries.induction import induce_senses, literalness
    from riemb.queries.postprocessing import all_but_the_top, isotropy
    from riemb.queries.sentence_encoder import SentenceEncoder

__version__ = "0.1.0"
__all__ = [
    "Model",
    "SentenceEncoder",
    "align",
    "all_but_the_top",
    "evaluate",
    "export",
    "index",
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
    "align": "riemb.aligning",
    "index": "riemb.indexing",
    "evaluate": "riemb.evaluation.tasks",
    "export": "riemb.queries.export",
    "induce_senses": "riemb.queries.induction",
    "literalness": "riemb.queries.induction",
    "all_but_the_top": "riemb.queries.postprocessing",
    "isotropy": "riemb.queries.postprocessing",
    "SentenceEncoder": "riemb.queries.sentence_encoder",
}
_MODULES = ("errors", "estimators", "geometry", "nn")
sys.meta_path.insert(0, MovedModules())


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"riemb.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'riemb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
