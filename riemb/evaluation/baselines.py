"""Other representations of the same documents: TF-IDF, and averages of the model's words."""

from collections.abc import Iterator

import numpy as np
import torch

from riemb.analysis import sentences
from riemb.evaluation.spaces import PointSpace, Space, SparseSpace
from riemb.geometry import Cosine, Sphere
from riemb.model import Model
from riemb.recipes.density import word_counts
from riemb.store.stored_texts import stored_texts
from riemb.text.bags import Bags

# The one that does not depend on the model.
TF_IDF = "tfidf"


def baseline_spaces(model: Model, bags: Bags) -> Iterator[tuple[str, Space]]:
    """Averages need signed word vectors, so other models get TF-IDF alone."""
    yield TF_IDF, _tf_idf(bags, len(model.vocabulary))
    if model.geometry.words.has_vectors:
        yield "average", _directions(sentences.averages(model.vectors, bags))
        weighted = sentences.averages(
            model.vectors, bags, sentences.sif_weights(model.vocabulary.known_counts)
        )
        yield "sif", _directions(sentences.without(weighted, sentences.common_direction(weighted)))


def training_texts(model: Model) -> Bags:
    """The model's documents, read again. One that an index made has only their words' counts."""
    if not model.provenance.inputs and (counted := word_counts(model)) is not None:
        return Bags.of_counts(*counted)
    return model.bags(stored_texts(model, "baselines need"))


def _tf_idf(bags: Bags, words: int) -> Space:
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import TfidfTransformer

    ones = np.ones(len(bags.tokens), np.float32)
    counts = csr_matrix((ones, *bags), (len(bags.lengths), words), copy=True)
    counts.sum_duplicates()
    return SparseSpace(TfidfTransformer(sublinear_tf=True).fit_transform(counts))


def _directions(vectors: torch.Tensor) -> Space:
    points = torch.nn.functional.normalize(vectors, dim=1)[..., None]
    return PointSpace(Sphere(vectors.shape[1]), Cosine(), points)
