"""`model=density`: word vectors, and then each document as a density of rank r2.

By `method=words`, a query scores Σ idf(q) (‖Eᵀq‖² + ¼ vᵀq) over its words q, where E is a basis of
the density's span and v is the document's vector.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.geometry.blocks import in_blocks
from riemb.pooling.densities import Collection, survey, write_densities
from riemb.pooling.pool import within_spans
from riemb.pooling.word_vectors import centred
from riemb.recipes.family import Family, Tables
from riemb.store.run import Run
from riemb.text.annotations import check_document_ids
from riemb.text.bags import Bags
from riemb.text.corpus import Corpus

DOCUMENT_TABLES = ("documents", "document_vectors")
_BLOCK_TOKENS, _GPU_BLOCK_TOKENS = 1 << 19, 1 << 22
_BAGS = ("bag_words", "bag_counts", "bag_sizes")
_VECTOR_SHARE = 0.25


class Densities(Family):
    @property
    def document_rank(self) -> int:
        """The documents are trained as the words are, which helps the words."""
        return self.settings.model.r1

    @property
    def has_documents(self) -> bool:
        return True

    def resolve(self, geometry: Geometry) -> None:
        density_geometry(geometry, self.settings.model.r2)
        super().resolve(geometry)

    def read_corpus(self, load: Callable[..., Corpus]) -> Corpus:
        corpus = super().read_corpus(lambda: load(openings=True))
        check_document_ids(corpus.annotations.ids or ())
        return corpus

    def finishing_bytes(self, corpus: Corpus) -> dict[str, int]:
        model = self.settings.model
        return {"densities": 4 * len(corpus.lengths) * (model.r2 + 1) * (model.dim or 0)}

    def finish(self, run: Run, corpus: Corpus) -> Run:
        model, texts = self.settings.model, corpus.bags
        run = without_documents(run, model.r2, model.whitening, run.vocabulary.counts)
        return with_documents(run, texts, self.settings.train.threads or 1)

    def encode(self, run: Run, texts: Bags, threads: int) -> Tensor:
        return document_tables(run, texts, threads)["documents"]

    def score(self, run: Run, queries: Bags) -> Tensor:
        rows, counts = queries.count_matrix()
        tables, idf = run.tables, run.statistics["word_idf"][rows]
        words, shares = tables["words"][rows], (torch.from_numpy(counts) * idf).to(tables["words"])
        spans = in_blocks(
            lambda block: shares @ within_spans(words[..., 0], block), words, tables["documents"]
        )
        vectors = tables["document_vectors"][..., 0]
        return spans.addmm_(shares @ words[..., 0], vectors.T, alpha=_VECTOR_SHARE)


def density_geometry(trained: Geometry, rank: int) -> Geometry:
    words = trained.words
    if not words.has_vectors:
        raise InputError(
            f"densities need word vectors, and points of the {words.name} manifold have no sign; "
            "use model=density, jose or jose_words, or imported vectors"
        )
    return Geometry.of_densities(words.dim - words.extra_rows, rank)


def without_documents(run: Run, rank: int, whitening: float, counts: np.ndarray) -> Run:
    """A run with the centred words of this one, ready for densities."""
    before, manifold = run.tables, run.geometry.words
    vectors = manifold.vectors(before["words"]).float()
    # The words of a run with densities are centred already.
    words = (
        vectors.clone() if run.geometry.document_similarity else centred(vectors, counts, whitening)
    )
    tables = {"words": words[..., None]}
    for name, columns in zip(DOCUMENT_TABLES, (rank, 1), strict=True):
        tables[name] = words.new_zeros(0, words.shape[1], columns)
    if "contexts" in before:
        contexts = manifold.vectors(before["contexts"]).float()
        tables["contexts"] = torch.nn.functional.normalize(contexts, dim=1)[..., None]
    # Another family's tables in the words' space follow them, by the linear map that fits best.
    for name in (
        name for name in before.keys() - tables.keys() if before[name].shape[1] == manifold.dim
    ):
        change = torch.linalg.lstsq(vectors.cpu().double(), words.cpu().double()).solution.to(words)
        tables[name] = (before[name][:, : len(change)].mean(-1) @ change)[..., None]
    geometry = density_geometry(run.geometry, rank)
    return run.replace(geometry=geometry, tables=tables, document_lengths=None, statistics=None)


def with_documents(run: Run, texts: Bags, threads: int) -> Run:
    """The run with these texts as its documents. It keeps their words' counts, for search."""
    parts = [
        (np.bincount(owners, minlength=len(block.lengths)), rows, counts)
        for block in texts.blocks(_BLOCK_TOKENS)
        for owners, rows, counts in [block.distinct()]
    ]
    sizes, rows, counts = (np.concatenate(own, dtype=np.int32) for own in zip(*parts, strict=True))
    bags = dict(zip(_BAGS, map(torch.from_numpy, (rows, counts, sizes)), strict=True))
    collection = survey(texts.blocks(_BLOCK_TOKENS), len(run.vocabulary))
    run = run.replace(statistics=collection._asdict() | bags)
    return run.replace(
        tables=run.tables | document_tables(run, texts, threads),
        document_lengths=torch.from_numpy(texts.lengths),
    )


def word_counts(run: Run) -> list[np.ndarray] | None:
    """The documents' distinct words and their counts, end to end, and how many each has."""
    return [run.statistics[name].numpy() for name in _BAGS] if _BAGS[0] in run.statistics else None


def document_tables(run: Run, texts: Bags, threads: int) -> Tables:
    words, start = run.words.points[..., 0].float(), 0
    collection = Collection(*map(run.statistics.__getitem__, Collection._fields))
    # Each column is contiguous, as in a table, so that a model takes this memory as it is.
    shapes = {name: run.tables[name].shape[:0:-1] for name in DOCUMENT_TABLES}
    tables = {name: words.new_empty(len(texts.lengths), *shapes[name]).mT for name in shapes}
    for block in texts.blocks(_GPU_BLOCK_TOKENS if words.is_cuda else _BLOCK_TOKENS):
        factors, means = (table[start : start + len(block.lengths)] for table in tables.values())
        write_densities(factors, means[..., 0], block, words, collection, threads)
        start += len(factors)
    return tables
