"""Turns any run into one that gives a text its density and its vector, with nothing to fit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from riemb.encoders.densities import survey
from riemb.encoders.word_vectors import noise_weights
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.spectral import top_eigenpairs
from riemb.labelling.passes import Passes
from riemb.recipes.density import without_documents
from riemb.store.run import Provenance, Run
from riemb.text.bags import Bags

_RANK, _WHITENING = 8, 0.5
# A density has d(d + 1) / 2 features, so wider words keep their strongest directions.
_MOST_DIMENSIONS = 128


def can_embed(run: Run) -> bool:
    return run.documents is not None and len(run.documents.weight) > 0


def without_texts(run: Run) -> Run:
    """The run with nothing of its own documents, which may be private."""
    tables = {n: t[:0] if n.startswith("document") else t for n, t in run.tables.items()}
    origin = Provenance(None, "the words of another run")
    return run.replace(
        tables=tables, document_lengths=None, annotations=None, statistics=None, provenance=origin
    )


def pooling_words(run: Run, texts: Passes) -> Run:
    """A run of `model=density` with no documents, whose words are weighted as these texts say."""
    counts = np.zeros(len(run.vocabulary), np.int64)

    def counted() -> Iterator[Bags]:
        for bags in map(run.bags, texts.blocks("weighing words")):
            counts[:] += np.bincount(bags.tokens, minlength=len(counts))
            yield bags

    statistics = survey(counted(), len(counts))._asdict()
    if not counts.any():
        raise InputError("the texts and the model have no word in common")
    vectors = _signed_vectors(run, noise_weights(counts).float().to(run.device))[..., None]
    flat = Geometry.named("euclidean", vectors.shape[1])
    plain = without_texts(run).replace(geometry=flat, tables={"words": vectors})
    rank, model = min(_RANK, vectors.shape[1]), run.settings.model
    whitening = 0.0 if run.geometry.document_similarity else _WHITENING  # it is whitened already
    # Few texts say little of the words' mean, so the model's own counts come first.
    pooled = without_documents(plain, rank, whitening, run.vocabulary.known_counts)
    named: dict[str, Any] = {
        "name": "density",
        "densities": True,
        "subwords": False,
        "family": None,
    }
    model = replace(model, **named, r1=1, r2=rank, whitening=_WHITENING)
    return pooled.replace(settings=replace(run.settings, model=model), statistics=statistics)


def _signed_vectors(run: Run, weights: Tensor) -> Tensor:
    """A point with no sign gives its projection of the direction that most words share."""
    manifold, points = run.geometry.words, run.words.points.detach().float()
    if manifold.ignores_basis:
        shared = _axes((points * weights.sqrt()[:, None, None]).mT.flatten(0, 1), 1)
        vectors = (points @ (points.mT @ shared))[..., 0]
    else:
        vectors = manifold.invariant_features(points)
    vectors = normalize(vectors, dim=1)
    return (
        vectors @ _axes(vectors, _MOST_DIMENSIONS)
        if vectors.shape[1] > _MOST_DIMENSIONS
        else vectors
    )


def _axes(rows: Tensor, count: int) -> Tensor:
    return top_eigenpairs((rows.T @ rows)[None], count)[1][0]
