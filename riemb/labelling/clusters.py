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

from riemb.encoders.base import TextEncoder
from riemb.encoders.choice import EncoderSource, encoder_of, fitted_encoder
from riemb.errors import InputError
from riemb.geometry.k_means import distances_to, k_means
from riemb.labelling.fitted import Checkpoint, opened, save_fitted
from riemb.labelling.topics import choose_k, keywords
from riemb.maps.drawing import MOST_POINTS
from riemb.maps.placing import point_features
from riemb.model import Model
from riemb.ranking.queries import Text
from riemb.runtime.public import public
from riemb.store.contents import Contents
from riemb.store.heads import Head
from riemb.text.bags import Bags, Texts
from riemb.text.given import checked_texts
from riemb.text.passes import BLOCK_TEXTS, Passes, in_blocks, passes_over, sample_rows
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

    def __init__(self, encoder: TextEncoder, head: Head) -> None:
        self.text_encoder, self.model_, self.head_ = encoder, encoder.model, head
        self.labels, self.method = head.tensors["labels"].numpy(), head.facts["method"]
        self.keywords, self.typical = head.facts["keywords"], head.facts["typical"]
        self.sizes = np.bincount(self.labels + 1, minlength=len(self.keywords) + 1)[1:].tolist()

    def predict(self, texts: Texts) -> np.ndarray:
        """Each text's nearest cluster, or -1 for one with no known word."""
        blocks = in_blocks(checked_texts(texts), "clustering", False)
        return np.concatenate([np.zeros(0, np.int64), *map(self.nearest, blocks)])

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `riemb.load` and `riemb predict` open. It holds no text."""
        save_fitted(self.text_encoder, self.head_, path, overwrite)

    def without_rows(self) -> "Clusters":
        """A copy that still predicts, but has no `labels`, `sizes` or `typical` rows."""
        facts, tensors = self.head_
        facts = facts | {"typical": [[] for _ in self.typical]}
        return Clusters(self.text_encoder, Head(facts, tensors | {"labels": tensors["labels"][:0]}))

    def nearest(self, block: list[Text], threads: int | None = None) -> np.ndarray:
        points = self.text_encoder.points(block, threads)
        return _nearest(self.text_encoder, points, self.head_.tensors["centres"])[0].numpy()

    def __getstate__(self) -> tuple[Model | Contents, dict[str, Any], dict[str, Tensor]]:
        return self.text_encoder.pickled(), *self.head_

    def __setstate__(
        self, state: tuple[Model | Contents, dict[str, Any], dict[str, Tensor]]
    ) -> None:
        model, facts, tensors = state
        Clusters.__init__(self, encoder_of(model), Head(facts, tensors))


def cluster(
    texts: Texts,
    k: int | None = None,
    model: Checkpoint = None,
    *,
    encoder: EncoderSource = None,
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
        fitted = fitted_encoder(opened(model), encoder, passes, settings, keeps_manifold=True)
        rows = np.array(sample_rows(passes.size, _MOST_FITTED, seed))
        blocks = passes.blocks("encoding", rows.tolist())
        encoded = torch.cat([fitted.points(block, threads) for block in blocks])
        known = encoded.flatten(1).any(1)
        points, rows = encoded[known], rows[known.cpu().numpy()]
        if len(points) < (k or 2):
            raise InputError(f"only {len(points)} texts have a known word, and k is {k or 2}")
        method = f"k = {k} was given"
        if k is None:
            features = point_features(fitted, points[sample_rows(len(points), MOST_POINTS, seed)])
            k, method = choose_k(features, seed, progress)
            logger.info("%s", method)
        centres = k_means(*fitted.point_geometry, points, k, seed)[1].cpu()
        if len(encoded) < passes.size:
            parts = (fitted.points(block, threads) for block in passes.blocks("clustering"))
            labels = torch.cat([_nearest(fitted, part, centres)[0] for part in parts])
        else:
            labels = _nearest(fitted, encoded, centres)[0]
        labels, centres = _by_size(labels, centres)
        groups, gaps = labels[rows].numpy(), _nearest(fitted, points, centres)[1].numpy()
        blocks = passes.blocks("finding keywords", rows.tolist())
        facts: dict[str, Any] = {"kind": "clusters", "method": method}
        facts |= {"keywords": _keywords(fitted, blocks, groups, len(centres))}
    typical = [_typical(rows[groups == at], gaps[groups == at]) for at in range(len(centres))]
    tensors = {"labels": labels, "centres": centres}
    return Clusters(fitted, Head(facts | {"typical": typical}, tensors))


def _keywords(
    encoder: TextEncoder, blocks: Iterable[list[Text]], groups: np.ndarray, k: int
) -> list[list[str]]:
    parts = np.split(groups, range(BLOCK_TEXTS, len(groups), BLOCK_TEXTS))
    numbers: dict[str, int] = defaultdict(count().__next__)
    bags = [
        Bags.of_tokens(map(encoder.keyword_tokens, block), numbers.__getitem__) for block in blocks
    ]
    return keywords(zip(bags, parts, strict=True), k, list(numbers))


def _nearest(encoder: TextEncoder, points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's cluster, and its distance from the centre."""
    there = centres.to(points)
    parts = [
        distances_to(*encoder.point_geometry, part, there).cpu() for part in points.split(4096)
    ]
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
