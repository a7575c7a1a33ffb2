"""What an index keeps of its pretrained encoder, in place of word vectors."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from safetensors.torch import load, save

from riemb.encoders.token_densities import Statistics, TokenPooler
from riemb.encoders.transformer import Encoder
from riemb.errors import InputError
from riemb.search.database import Database
from riemb.store.contents import with_splitter
from riemb.text.tokenizer import Splitter, Tokenizer


def write_encoder(
    database: Database, encoder: Encoder, tokenizer: Tokenizer, dim: int, rank: int
) -> None:
    parts = {"record": encoder.record(), "tokenizer": tokenizer.describe()}
    database.set_facts(encoder=parts | {"dim": dim, "rank": rank})


class EncoderStore:
    """It answers what a `WordStore` does, but no word has a vector outside a text."""

    whitening = 0.0

    def __init__(self, database: Database, split: Splitter | None, encoder: Encoder) -> None:
        self._database, self.encoder, facts = database, encoder, database.fact("encoder")
        self.tokenizer = with_splitter(Tokenizer(**facts["tokenizer"]), split)
        self.dim, self.rank, self.vector_dim = facts["dim"], facts["rank"], encoder.vector_width
        self.training: dict[str, Any] = {"dim": self.dim} | encoder.record()

    def __contains__(self, word: object) -> bool:
        return False

    def vectors(self, tokens: Sequence[str], *, spell: bool = False) -> np.ndarray:
        return np.zeros((len(tokens), self.dim), np.float32)

    def read(self) -> NoReturn:
        raise InputError(
            f"this index uses the encoder {self.encoder.name}, so it has no word vectors or "
            "tables; it can be searched and changed"
        )

    @cached_property
    def statistics(self) -> bytes | None:
        """As a safetensors file. None before the first passages are encoded."""
        row = self._database.execute("SELECT points FROM other_tables").fetchone()
        return row and row[0]

    @cached_property
    def pooler(self) -> TokenPooler:
        return TokenPooler(Statistics(**load(self.statistics or b"")), self.rank)

    def set_statistics(self, statistics: bytes, passages: int) -> None:
        """They were fitted to an index of so many passages."""
        self._database.execute("DELETE FROM other_tables")
        self._database.execute("INSERT INTO other_tables VALUES ('statistics', ?)", [statistics])
        self._database.set_facts(fitted_passages=passages)
        self.statistics = statistics
        vars(self).pop("pooler", None)


def as_bytes(statistics: Statistics) -> bytes:
    return save(statistics._asdict())
