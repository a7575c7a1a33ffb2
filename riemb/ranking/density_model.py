"""A model of densities as passages, one for each document, for the index's scoring."""

from collections.abc import Sequence

import numpy as np

from riemb.ranking.collection import ENTRY, Passages, Term
from riemb.ranking.quantizing import encode_vectors
from riemb.recipes.density import word_counts
from riemb.store.run import Run


class ModelPassages(Passages):
    """Its tokens are the words of the vocabulary."""

    def __init__(self, run: Run, counted: list[np.ndarray]) -> None:
        (words, counts, sizes), tables = counted, run.tables
        self._rows, self._factors = run.vocabulary, tables["documents"]
        owners, order = np.arange(len(sizes), dtype=np.int32), np.argsort(words, kind="stable")
        columns = np.repeat(owners, sizes)[order], counts[order].clip(max=2**16 - 1)
        self._entries = np.frombuffer(np.rec.fromarrays(columns, ENTRY).tobytes(), ENTRY)
        self._sizes = np.bincount(words, minlength=len(self._rows))
        self._starts = np.append(0, self._sizes.cumsum())
        vectors = encode_vectors(tables["document_vectors"][..., 0].float().cpu().numpy())
        super().__init__(owners, run.document_lengths.cpu().numpy(), vectors)

    def terms(self, tokens: Sequence[str]) -> list[Term]:
        sizes = self._sizes
        return [Term(0, 0) if r is None else Term(r, sizes[r]) for r in map(self._rows.get, tokens)]

    def entries(self, term: Term) -> np.ndarray:
        return self._entries[self._starts[term.number] :][: term.passages]

    def bases(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = self._factors[slots.tolist()].mT.float().cpu().numpy()
        filled = columns.any(2)
        return columns[filled], filled.sum(1)


def model_passages(run: Run) -> ModelPassages | None:
    """None unless the run keeps its documents' word counts."""
    counted = word_counts(run)
    return None if counted is None else run.cached("passages", lambda: ModelPassages(run, counted))
