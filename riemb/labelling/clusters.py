"""`riemb.cluster`: groups texts by k-means, in the geometry of a model."""

import logging
import operator
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor
from torch.nn.functional import normalize

from riemb.encoders.base import TextEncoder
from riemb.encoders.choice import EncoderSource, encoder_of, fitted_encoder
from riemb.errors import InputError
from riemb.geometry import Cosine, Sphere
from riemb.geometry.k_means import distances_to, k_means
from riemb.labelling.components import principal_components
from riemb.labelling.features import BlockWeights, TextFeatures, by_experience
from riemb.labelling.fitted import Checkpoint, opened, save_fitted
from riemb.labelling.linear import Features
from riemb.labelling.topics import MOST_CLUSTERS, choose_k, keywords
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
_MOST_FITTED, _MOST_TO_CHOOSE, _TYPICAL = 30_000, 4000, 3
_LEAST_VECTOR, _MOST_VECTOR = 0.1, 4.0
_MOST_CHARACTERS = 2_000_000  # for which character n-grams are worth their cost
_NO_SUMMARY: dict[str, Any] = {"keywords": [], "typical": []}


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
        self._features = TextFeatures.of_head(encoder, head) if "weights" in head.tensors else None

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
        if self._features is not None:
            features, known = self._features.of(block, threads)
            return np.where(known, features.times(self.head_.tensors["weights"]).argmax(1), -1)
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
    """Group texts into k `Clusters`. Without `k`, it takes the one whose clusters stand out most.

    `model` is a `Model`, an `Index`, or the path of one. If it was trained with documents, the
    texts are embedded and clustered on its manifold. Otherwise it clusters the principal components
    of their words, character n-grams and mean word vectors. Without a model it trains words, and
    `settings` are keywords of `riemb.train`. With an `encoder`, which is an `Encoder` or a name for
    one, each text is that transformer's own vector.
    """
    seed, threads = int(settings.get("seed") or 0), settings.get("threads")
    with passes_over(texts, progress) as passes:
        _check_enough(passes, k)
        fitted = fitted_encoder(opened(model), encoder, passes, settings, keeps_manifold=True)
        rows = np.array(sample_rows(passes.size, _MOST_FITTED, seed))
        in_features = uses_features(fitted)
        group = _in_features if in_features else _on_the_manifold
        head, rows, gaps = group(fitted, passes, rows, k, seed, threads)
        nothing = {"labels": torch.zeros(0, dtype=torch.int64)}
        unsorted = Clusters(fitted, Head(head.facts | _NO_SUMMARY, head.tensors | nothing))
        parts = [unsorted.nearest(block, threads) for block in passes.blocks("clustering")]
        labels, order = _by_size(torch.from_numpy(np.concatenate(parts)), head.facts["k"])
        groups, blocks = labels[rows].numpy(), passes.blocks("finding keywords", rows.tolist())
        facts = head.facts | {
            "k": len(order),
            "keywords": _keywords(fitted, blocks, groups, len(order)),
        }
    typical = [_typical(rows[groups == at], gaps[groups == at]) for at in range(len(order))]
    tensors = head.tensors | {"labels": labels}
    if in_features:
        tensors["weights"] = tensors["weights"][:, order]
    else:
        tensors["centres"] = tensors["centres"][order]
    return Clusters(fitted, Head(facts | {"typical": typical}, tensors))


def uses_features(encoder: TextEncoder) -> bool:
    """Whether texts are compared by their words, and not as points of a model's own manifold."""
    return encoder.pools_counts and bool(encoder.word_model().geometry.document_similarity)


def topic_features(
    encoder: TextEncoder, texts: Passes, threads: int | None, seed: int
) -> TextFeatures:
    """The words' vectors count for more, the more text they learnt from."""
    vector = by_experience(encoder, _LEAST_VECTOR, _MOST_VECTOR)
    is_short = sum(len(whole_text(one.text)) for one in texts.source.read()) <= _MOST_CHARACTERS
    return TextFeatures.fit(encoder, texts, BlockWeights(0, vector, 1, 0, is_short), threads, seed)


def _in_features(
    encoder: TextEncoder,
    texts: Passes,
    rows: np.ndarray,
    k: int | None,
    seed: int,
    threads: int | None,
) -> tuple[Head, np.ndarray, np.ndarray]:
    """The head, the rows that have a known word, and their distances from their centres."""
    fitted = topic_features(encoder, texts, threads, seed)
    features, known = fitted.of_rows(texts, rows.tolist(), threads)[0]
    _check_known(known, k)
    features = features.rows(known)
    components = principal_components(features, _components_for(max(k or 0, MOST_CLUSTERS)), seed)
    k, method = _k_and_method(k, components.coordinates, seed, texts.progress)
    points = normalize(components.coordinates[:, : _components_for(k)])[..., None]
    geometry = Sphere(points.shape[1]), Cosine()
    centres = k_means(*geometry, points, k, seed)[1]
    stored, weights = fitted.head(), components.weights(centres[..., 0])
    head = Head(
        stored.facts | {"kind": "clusters", "method": method, "k": k},
        stored.tensors | {"weights": weights},
    )
    return head, rows[known], distances_to(*geometry, points, centres).amin(1).numpy()


def _on_the_manifold(
    encoder: TextEncoder,
    texts: Passes,
    rows: np.ndarray,
    k: int | None,
    seed: int,
    threads: int | None,
) -> tuple[Head, np.ndarray, np.ndarray]:
    blocks = texts.blocks("encoding", rows.tolist())
    points = torch.cat([encoder.points(block, threads) for block in blocks])
    known = points.flatten(1).any(1)
    _check_known(known.cpu().numpy(), k)
    points = points[known]
    sample = points[sample_rows(len(points), _MOST_TO_CHOOSE, seed)]
    features = torch.zeros(0) if k else _point_features(encoder, sample, seed)
    k, method = _k_and_method(k, features, seed, texts.progress)
    centres = k_means(*encoder.point_geometry, points, k, seed)[1].cpu()
    head = Head({"kind": "clusters", "method": method, "k": k}, {"centres": centres})
    return head, rows[known.cpu().numpy()], _nearest(encoder, points, centres)[1].numpy()


def _point_features(encoder: TextEncoder, points: Tensor, seed: int) -> Tensor:
    dense = encoder.point_geometry[0].invariant_features(points).float().cpu()
    features = Features(dense, csr_matrix((len(dense), 1), dtype=np.float32))
    return principal_components(features, _components_for(MOST_CLUSTERS), seed).coordinates


def _components_for(k: int) -> int:
    return max(2 * k, 20)


def _check_known(known: np.ndarray, k: int | None) -> None:
    if known.sum() < (k or 2):
        raise InputError(f"only {known.sum()} texts have a known word, and k is {k or 2}")


def _k_and_method(k: int | None, features: Tensor, seed: int, progress: bool) -> tuple[int, str]:
    if k is not None:
        return int(k), f"k = {k} was given"
    k, method = choose_k(
        features[sample_rows(len(features), _MOST_TO_CHOOSE, seed)], seed, progress
    )
    logger.info("%s", method)
    return k, method


def _keywords(
    encoder: TextEncoder, blocks: Iterable[list[Text]], groups: np.ndarray, k: int
) -> list[list[str]]:
    def words_of(text: Text) -> Sequence[str]:
        return encoder.tokenizer.whole_words(text) if isinstance(text, str) else text

    parts = np.split(groups, range(BLOCK_TEXTS, len(groups), BLOCK_TEXTS))
    numbers: dict[str, int] = defaultdict(count().__next__)
    bags = [Bags.of_tokens(map(words_of, block), numbers.__getitem__) for block in blocks]
    return keywords(zip(bags, parts, strict=True), k, list(numbers), encoder.tokenizer.stems)


def _nearest(encoder: TextEncoder, points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's cluster, and its distance from the centre."""
    there = centres.to(points)
    parts = [
        distances_to(*encoder.point_geometry, part, there).cpu() for part in points.split(4096)
    ]
    gaps, groups = torch.cat(parts).min(1)
    return groups.masked_fill(~points.flatten(1).any(1).cpu(), -1), gaps


def _by_size(labels: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The labels, numbered by falling size, and the earlier number of each cluster that is left."""
    sizes = torch.bincount(labels + 1, minlength=k + 1)[1:]
    order = sizes.argsort(descending=True, stable=True)
    if (filled := int((sizes > 0).sum())) < k:
        logger.warning("The texts differ too little for %d clusters; there are %d", k, filled)
    return torch.where(labels < 0, -1, order.argsort()[labels]), order[:filled]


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
