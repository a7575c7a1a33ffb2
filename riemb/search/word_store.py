"""The word vectors of an index. They are looked up by word, so opening it reads none of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from riemb.config.custom import CustomCode
from riemb.search.database import Database
from riemb.search.scoring import nearest_known
from riemb.store.contents import MANIFEST, TENSORS, VOCABULARY, contents_of, run_of, with_splitter
from riemb.store.migration import migrate_manifest
from riemb.store.run import Run
from riemb.text import Tokenizer, Vocabulary
from riemb.text.tokenizer import Splitter

_ROWS_AT_ONCE = 1 << 14


def respelt(run: Run, tokenizer: Tokenizer) -> Run:
    """The run's words as this tokenizer spells them. If several merge, the most frequent stays."""
    rows: dict[str, int] = {}
    for row in run.vocabulary.most_frequent_first():
        tokens = tokenizer(word := run.vocabulary.words[row])
        # A word such as "e.g." or "it's" is never a token, and must not stand for a part of it.
        is_whole = (
            len(tokens) == 1 and word[0].isalnum() and (word[-1].isalnum() or not word.isascii())
        )
        rows.setdefault(tokens[0] if is_whole else word, row)
    kept = list(rows.values())
    return run.replace(
        tokenizer=tokenizer,
        vocabulary=Vocabulary(rows, run.vocabulary.counts[kept]),
        tables={n: t[kept] if n in ("words", "contexts") else t for n, t in run.tables.items()},
    )


def write_words(database: Database, run: Run) -> None:
    """`run` has centred words and no documents."""
    tables = {name: points[..., 0].float().cpu().numpy() for name, points in run.tables.items()}
    vectors = (row.tobytes() for row in tables["words"])
    rows = zip(run.vocabulary.words, run.vocabulary.counts.tolist(), vectors, strict=True)
    database.execute_many("INSERT INTO words VALUES (?, ?, ?)", rows)
    for name in tables.keys() - run.geometry.tables(0, 0).keys():
        parts = np.array_split(tables[name], 1 + len(tables[name]) // _ROWS_AT_ONCE)
        blobs = ((name, part.tobytes()) for part in parts)
        database.execute_many("INSERT INTO other_tables VALUES (?, ?)", blobs)
    origin = replace(run.provenance.derived("an index"), inputs=[])
    database.set_facts(words=contents_of(run.replace(provenance=origin))[MANIFEST])


class WordStore:
    def __init__(self, database: Database, split: Splitter | None) -> None:
        self._database, self._manifest = database, migrate_manifest(database.fact("words"), [])
        self.tokenizer = with_splitter(Tokenizer(**self._manifest["tokenizer"]), split)
        self.dim, self.rank = (self._manifest["geometry"][key] for key in ("dim", "r2"))
        self.vector_dim = self.dim
        self.whitening = self._manifest["settings"]["model"]["whitening"]
        settings = self._manifest["settings"]
        self.training = {
            "dim": self.dim,
            "epochs": settings["train"]["epochs"],
            "seed": settings["seed"],
        }
        self._can_spell = bool(database.execute("SELECT 1 FROM other_tables").fetchone())

    def __contains__(self, word: object) -> bool:
        return bool(self._database.execute("SELECT 1 FROM words WHERE word = ?", [word]).fetchone())

    def vectors(self, tokens: Sequence[str], *, spell: bool = False) -> np.ndarray:
        """`(n, d)`, with zeros for unknown tokens. To `spell`, they take their nearest word's."""
        found = dict(self._database.where_in("SELECT word, vector FROM words WHERE word", tokens))
        zeros = bytes(4 * self.dim)
        joined = bytearray().join(found.get(token, zeros) for token in tokens)
        vectors = np.frombuffer(joined, np.float32).reshape(-1, self.dim)
        for at, token in enumerate(tokens if spell and self._can_spell else ()):
            if token not in found and (row := nearest_known(self._spelling, token)) is not None:
                vectors[at] = self._spelling.words.points[row, :, 0].numpy()
        return vectors

    @cached_property
    def _spelling(self) -> Run:
        return self.read()

    def read(self) -> Run:
        """All the words, as a run without documents."""
        rows = self._database.execute("SELECT * FROM words ORDER BY rowid").fetchall()
        blobs = {"words": [vector for _, _, vector in rows], "document_vectors": []}
        for name, points in self._database.execute("SELECT * FROM other_tables ORDER BY rowid"):
            blobs.setdefault(name, []).append(points)
        arrays = {
            name: np.frombuffer(bytearray().join(own), np.float32) for name, own in blobs.items()
        }
        tensors = {name: torch.from_numpy(a.reshape(-1, self.dim, 1)) for name, a in arrays.items()}
        tensors["documents"] = torch.zeros(0, self.dim, self.rank)
        tensors["word_counts"] = torch.tensor([count for _, count, _ in rows], dtype=torch.int64)
        tensors["document_lengths"] = torch.zeros(0, dtype=torch.int64)
        contents = {
            MANIFEST: self._manifest,
            TENSORS: tensors,
            VOCABULARY: [row[0] for row in rows],
        }
        return run_of(contents, CustomCode(tokenizer=self.tokenizer.split), Path("the index"))
