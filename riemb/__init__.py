"""Word and document embeddings on Riemannian manifolds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riemb.aligning import align
    from riemb.api import train
    from riemb.evaluation.tasks import evaluate
    from riemb.indexing import index
    from riemb.model import Model, load
    from riemb.queries.export import Export, export
    from riemb.queries.induction import InducedSense, induce_senses, literalness
    from riemb.queries.postprocessing import all_but_the_top, isotropy
    from riemb.queries.senses import Sense
    from riemb.queries.sentence_encoder import SentenceEncoder
    from riemb.queries.tagging import Tag
    from riemb.text.bags import Bags
    from riemb.text.tokenizer import Tokenizer
    from riemb.text.vocabulary import Vocabulary

__version__ = "0.2.0"
__all__ = [
    "Bags",
    "Export",
    "InducedSense",
    "Model",
    "Sense",
    "SentenceEncoder",
    "Tag",
    "Tokenizer",
    "Vocabulary",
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
    "Export": "riemb.queries.export",
    "InducedSense": "riemb.queries.induction",
    "Sense": "riemb.queries.senses",
    "Tag": "riemb.queries.tagging",
    "Bags": "riemb.text.bags",
    "Tokenizer": "riemb.text.tokenizer",
    "Vocabulary": "riemb.text.vocabulary",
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


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"riemb.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'riemb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
