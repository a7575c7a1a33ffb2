"""`riemb.cluster`: groups texts by k-means, in the geometry of a model."""

import logging
import operator
import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.corpus_words import fitted_encoder, given_or_trained
from riemb.devices import allowed_cpus
from riemb.errors import InputError
from riemb.geometry import Cosine, MatrixManifold, Similarity, Sphere
from riemb.labelling.drawing import MOST_POINTS, main_components
from riemb.labelling.encoded_texts import EncoderModel
from riemb.labelling.k_means import distances_to, k_means
from riemb.labelling.passes import BLOCK_TEXTS, Passes, in_blocks, passes_over, sample_rows
from riemb.labelling.saving import save_fitted
from riemb.labelling.text_vectors import can_embed, pooling_words, without_texts
from riemb.labelling.topics import choose_k, keywords
from riemb.model import Model
from riemb.public import public
from riemb.recipes.density import document_tables
from riemb.store.heads import Head
from riemb.text.bags import Bags, Texts
from riemb.text.given import checked_texts
from riemb.text.rows import whole_text

logger = logging.getLogger(__name__)

# The centres of a larger corpus are fitted to a sample.
_MOST_FITTED, _TYPICAL = 30_000, 3


@public
class Clusters:
    """What `riemb.cluster` returns. The clusters are numbered from 0, largest first.

    `labels` has each text's cluster, or -1 for a text with no known word. For each cluster, `sizes`
    counts its texts, `keywords` lists its words, and `typical` has the rows of the texts that are
    nearest to its centre. `method` says how k was chosen, and `model_` encodes the texts.
    """

    model_: Model | EncoderModel
    head_: Head

    def predict(self, texts: Texts) -> np.ndarray:
        """Each text's nearest cluster, or -1 for one with no known word."""
        blocks = in_blocks(checked_texts(texts), "clustering", False)
        return np.concatenate([np.zeros(0, np.int64), *map(self.nearest, blocks)])

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `riemb.load` and `riemb predict` open. It holds no text."""
        save_fitted(self.model_, self.head_, path, overwrite)

    def without_rows(self) -> "Clusters":
        """A copy that still predicts, but has no `labels`, `sizes` or `typical` rows."""
        facts, tensors = self.head_
        facts = facts | {"typical": [[] for _ in self.typical]}
        return clusters_of(self.model_, Head(facts, tensors | {"labels": tensors["labels"][:0]}))

    def nearest(self, block: list, threads: int | None = None) -> np.ndarray:
        points = text_points(self.model_, block, threads)
        return _nearest(self.model_, points, self.head_.tensors["centres"])[0].numpy()

    def __getstate__(self) -> tuple:
        return self.model_, *self.head_

    def __setstate__(self, state: tuple) -> None:
        self.model_, facts, tensors = state
        self.head_, self.labels = Head(facts, tensors), tensors["labels"].numpy()
        self.keywords, self.typical, self.method = (
            facts[k] for k in ("keywords", "typical", "method")
        )
        self.sizes = np.bincount(self.labels + 1, minlength=len(self.keywords) + 1)[1:].tolist()


def cluster(
    texts: Texts,
    k: int | None = None,
    model: Any = None,
    *,
    encoder: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Clusters:
    """Group texts into k `Clusters`. Without `k`, it takes the one with the best silhouette.

    `model` is a `Model`, an `Index`, or the path of one. If it was trained with documents, the
    texts are embedded and clustered on its manifold. Otherwise each text is a weighted mean of word
    vectors, on the sphere. Without a model it trains words, and `settings` are keywords of
    `riemb.train`. With an `encoder`, which is an `Encoder` or a name for one, each text is that
    transformer's own vector.
    """
    seed, threads = int(settings.get("seed") or 0), settings.get("threads")
    with passes_over(texts, progress) as passes:
        _check_enough(passes, k)
        words = fitted_encoder(model, encoder, passes, settings) or _words(model, passes, settings)
        rows = np.array(sample_rows(passes.size, _MOST_FITTED, seed))
        blocks = passes.blocks("encoding", rows.tolist())
        encoded = torch.cat([text_points(words, block, threads) for block in blocks])
        known = encoded.flatten(1).any(1)
        points, rows = encoded[known], rows[known.cpu().numpy()]
        if len(points) < (k or 2):
            raise InputError(f"only {len(points)} texts have a known word, and k is {k or 2}")
        method = f"k = {k} was given"
        if k is None:
            features = point_features(words, points[sample_rows(len(points), MOST_POINTS, seed)])
            k, method = choose_k(features, seed, progress)
            logger.info("%s", method)
        centres = k_means(*_geometry(words), points, k, seed)[1].cpu()
        if len(encoded) < passes.size:
            parts = (text_points(words, block, threads) for block in passes.blocks("clustering"))
            labels = torch.cat([_nearest(words, part, centres)[0] for part in parts])
        else:
            labels = _nearest(words, encoded, centres)[0]
        labels, centres = _by_size(labels, centres)
        groups, gaps = labels[rows].numpy(), _nearest(words, points, centres)[1].numpy()
        blocks = passes.blocks("finding keywords", rows.tolist())
        facts: dict[str, Any] = {"kind": "clusters", "method": method}
        facts |= {"keywords": _keywords(words, blocks, groups, len(centres))}
    typical = [_typical(rows[groups == at], gaps[groups == at]) for at in range(len(centres))]
    tensors = {"labels": labels, "centres": centres}
    return clusters_of(words, Head(facts | {"typical": typical}, tensors))


def _words(model: Any, texts: Passes, settings: dict[str, Any]) -> Model:
    run = given_or_trained(model, texts.source, texts.progress, settings)
    is_fitted = model is not None and can_embed(run) and not run.geometry.document_similarity
    return Model.of(without_texts(run) if is_fitted else pooling_words(run, texts))


def _keywords(
    model: Model | EncoderModel, blocks: Iterable[list], groups: np.ndarray, k: int
) -> list[list[str]]:
    parts = np.split(groups, range(BLOCK_TEXTS, len(groups), BLOCK_TEXTS))
    if isinstance(model, Model):
        return keywords(zip(map(model.bags, blocks), parts, strict=True), k, model.vocabulary.words)
    numbers: dict[str, int] = defaultdict(count().__next__)
    bags = [Bags.of_texts(block, model.tokenizer, (), numbers.__getitem__) for block in blocks]
    return keywords(zip(bags, parts, strict=True), k, list(numbers))


def clusters_of(model: Model | EncoderModel, head: Head) -> Clusters:
    clusters = Clusters()
    clusters.__setstate__((model, *head))
    return clusters


def text_points(model: Model | EncoderModel, block: list, threads: int | None) -> Tensor:
    """Fitted points or, where the documents are computed, their vectors. Zeros if empty."""
    if isinstance(model, EncoderModel):
        return model.vectors(block, threads)[..., None]
    if not model.geometry.document_similarity:
        return model.embed(block, threads=threads)
    return document_tables(model, model.bags(block), threads or allowed_cpus())["document_vectors"]


def point_features(model: Model | EncoderModel, points: Tensor) -> Tensor:
    """A few numbers for each of `text_points`, on the CPU."""
    return main_components(_geometry(model)[0].invariant_features(points).float().cpu())


def _geometry(model: Model | EncoderModel) -> tuple[MatrixManifold, Similarity]:
    if isinstance(model, EncoderModel):
        return Sphere(model.encoder.vector_width), Cosine()
    geometry = model.geometry
    manifold = geometry.words if geometry.document_similarity else model.document_table().manifold
    return manifold, geometry.similarity


def _nearest(model: Model | EncoderModel, points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's cluster, and its distance from the centre."""
    there = centres.to(points)
    parts = [distances_to(*_geometry(model), part, there).cpu() for part in points.split(4096)]
    gaps, groups = torch.cat(parts).min(1)
    return groups.masked_fill(~points.flatten(1).any(1).cpu(), -1), gaps


def _by_size(labels: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    sizes = torch.bincount(labels + 1, minlength=len(centres) + 1)[1:]
    order = sizes.argsort(descending=True, stable=True)
    if (filled := int((sizes > 0).sum())) < len(centres):
        logger.warning(
            "The texts differ too little for %d clusters; there are %d", len(centres), filled
        )
    return torch.where(labels < 0, -1, order.argsort()[labels]), centres[order[:filled]]


def _typical(rows: np.ndarray, gaps: np.ndarray) -> list[int]:
    """Copies of a text count once."""
    return rows[np.unique(gaps.round(5), return_index=True)[1][:_TYPICAL]].tolist()


def _check_enough(texts: Passes, k: int | None) -> None:
    if k is not None and not (hasattr(k, "__index__") and operator.index(k) >= 2):
        raise InputError(f"k must be a whole number from 2 on, got {k!r}")
    distinct: set[str] = set()
    for document in texts.source.read():
        distinct |= {whole_text(document.text).strip()} - {""}
        if len(distinct) >= (k or 2):
            return
    raise InputError(
        f"there are fewer texts than clusters: {len(distinct)} different texts in {texts.size} "
        f"rows, and k = {k or 2}"
    )
