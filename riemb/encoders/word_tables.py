"""Turns the words of any run into a table whose vectors can be pooled into densities."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.spectral import top_eigenpairs
from riemb.pooling.densities import survey
from riemb.pooling.word_vectors import noise_weights
from riemb.recipes.density import density_geometry, without_documents
from riemb.store.run import Provenance, Run
from riemb.text.bags import Bags
from riemb.text.source import Source
from riemb.text.tokenizer import Tokenizer
from riemb.text.vocabulary import Vocabulary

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


def pooling_words(run: Run, blocks: Iterable[list[Any]]) -> Run:
    """A run of `model=density` with no documents, whose words are weighted as these texts say."""
    counts = np.zeros(len(run.vocabulary), np.int64)

    def counted() -> Iterator[Bags]:
        for bags in map(run.bags, blocks):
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
    model = replace(model, name="density", densities=True, subwords=False, family=None)
    model = replace(model, r1=1, r2=rank, whitening=_WHITENING)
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


def check_whitening(fixed: float, given: float | None) -> None:
    if given not in (None, fixed):
        raise InputError(
            f"this model is an index, whose word vectors got a whitening of {fixed} when it was "
            f"made, so they cannot get {given}"
        )


def check_stemmer(tokenizer: Tokenizer, given: str | None) -> None:
    if given not in (None, tokenizer.stemmer or "none"):
        raise InputError(
            f"these words were not trained with the stemmer {given}; train them with it"
        )


def index_words(
    words: Run, source: Source, rank: int | None, whitening: float | None, stemmer: str | None
) -> Run:
    """The words as an index of the source spells and holds them."""
    model, tokenizer = words.settings.model, words.tokenizer
    if model.densities:
        check_whitening(model.whitening, whitening)
    whitening = model.whitening if model.densities else whitening or 0.0
    rank, stemmer = _RANK if rank is None else rank, stemmer or tokenizer.stemmer
    density_geometry(words.geometry, rank)
    is_imported = words.contexts is None and not model.densities and tokenizer.kind == "words"
    if is_imported or stemmer != tokenizer.stemmer:
        # Exact words must match in any letter case, even if the vectors tell cases apart.
        lowercase = tokenizer.lowercase or is_imported
        words = _respelt(words, replace(tokenizer, lowercase=lowercase, stemmer=stemmer))
    counts = words.vocabulary.counts
    if not counts.any() and not model.densities:  # imported words take the texts' counts
        counts = _counts(words, source)
    run = without_documents(words, rank, whitening, counts)
    model = replace(model, name="density", densities=True, r2=rank, whitening=whitening)
    return run.replace(settings=replace(run.settings, model=model), annotations=None)


def _respelt(run: Run, tokenizer: Tokenizer) -> Run:
    """The run's words as this tokenizer spells them. If several merge, the most frequent stays."""
    rows: dict[str, int] = {}
    for row in run.vocabulary.most_frequent_first():
        word = run.vocabulary.words[row]
        tokens = tokenizer(word)
        # A word such as "e.g." or "it's" is never a token, and must not stand for a part of it.
        has_plain_ends = word[0].isalnum() and (word[-1].isalnum() or not word.isascii())
        rows.setdefault(tokens[0] if len(tokens) == 1 and has_plain_ends else word, row)
    kept = list(rows.values())
    return run.replace(
        tokenizer=tokenizer,
        vocabulary=Vocabulary(rows, run.vocabulary.counts[kept]),
        tables={n: t[kept] if n in ("words", "contexts") else t for n, t in run.tables.items()},
    )


def _counts(words: Run, source: Source) -> np.ndarray:
    counts = np.zeros(len(words.vocabulary), np.int64)
    texts, is_empty = (document.text for document in source.read()), True
    while block := list(islice(texts, 4096)):
        counts += np.bincount(words.bags(block).tokens, minlength=len(counts))
        is_empty = False
    if not counts.any():
        reason = "is empty" if is_empty else "and the vectors have none of the words in common"
        raise InputError(f"{source.origin} {reason}")
    return counts
