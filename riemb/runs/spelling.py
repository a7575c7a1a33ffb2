"""Points for words outside the vocabulary, from the buckets of their character n-grams."""

import torch
from torch import Tensor

from riemb.geometry import MatrixManifold
from riemb.text.subwords import buckets_of, ngrams_of
from riemb.text.vocabulary import Vocabulary


def spelt_point(
    word: str, vocabulary: Vocabulary, buckets: Tensor, manifold: MatrixManifold
) -> Tensor | None:
    """The `(d, r)` point, or None if none of the word's n-grams was trained."""
    # An n-gram that no word has would bring in whatever shares its bucket.
    ngrams = [ngram for ngram in ngrams_of(word) if ngram in vocabulary._marked_words]
    rows = buckets[buckets_of(ngrams, len(buckets))]
    if not rows.any():
        return None
    # A long n-gram says more about which word was meant.
    lengths = rows.new_tensor([len(ngram) for ngram in ngrams])
    mean = (lengths[:, None, None] * rows).sum(0) / lengths.sum()
    return manifold.unflatten(manifold.projx(manifold.flatten(mean)))


def carried_over(tables: dict[str, Tensor], before: Tensor, after: Tensor) -> dict[str, Tensor]:
    """The buckets, if there are any, under the linear map that best takes words' vectors `before`
    to those `after`."""
    if "subwords" not in tables:
        return {}
    change = torch.linalg.lstsq(before.cpu().double(), after.cpu().double()).solution.to(after)
    return {"subwords": (tables["subwords"][:, : len(change)].mean(-1) @ change)[..., None]}
