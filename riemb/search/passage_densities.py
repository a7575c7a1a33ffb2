"""Gives the new passages of an index their densities and vectors, from its pretrained encoder."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from riemb.encoders.token_densities import SAMPLED_TEXTS, fit_statistics, text_vectors
from riemb.encoders.transformer import TokenVectors
from riemb.io.bars import bar
from riemb.search import postings
from riemb.search.database import Database
from riemb.search.encoded_passages import Codes, EncodedPassages, encoded_passages
from riemb.search.encoder_store import EncoderStore, as_bytes
from riemb.search.quantizing import encode_bases, encode_vectors
from riemb.search.stored_passages import decoded

logger = logging.getLogger(__name__)

# An interruption loses one block of passages. A GPU's block is large enough for two batches.
_BLOCK_PASSAGES, _USUAL_PASSAGE_TOKENS = 256, 256
# Statistics of fewer passages are fitted again whenever the index has doubled.
_ENOUGH_PASSAGES = 1000


def encode_waiting(
    database: Database, store: EncoderStore, progress: bool, resume_file: Path | None
) -> None:
    """Encode the passages of the table `waiting`, and empty it."""
    fits = store.statistics is None or _wait_for_refit(database)
    (count,) = database.execute("SELECT count(*) FROM waiting").fetchone()
    if not count:
        return
    with (
        encoded_passages(resume_file, database.fact("encoder")) as kept,
        bar("encoding", "passages", progress, total=count) as shown,
    ):
        if fits:
            _fit(database, store, kept, count)
        assert store.statistics is not None
        size = max(_BLOCK_PASSAGES, 2 * store.encoder.batch_tokens // _USUAL_PASSAGE_TOKENS)
        for slots, texts in _blocks(database, size):
            codes = kept.find(store.statistics, texts)
            if new := [text for text in dict.fromkeys(texts) if text not in codes]:
                codes |= (made := _codes(store, new, store.encoder.encode(new)))
                kept.keep(store.statistics, made)
            bases, vectors = zip(*map(codes.__getitem__, texts), strict=True)
            joined = np.frombuffer(b"".join(vectors), np.int8).reshape(len(slots), -1)
            postings.write_codes(database, np.array(slots), bases, joined)
            shown.update(len(slots))
    database.execute("DELETE FROM waiting")


def _fit(database: Database, store: EncoderStore, kept: EncodedPassages, count: int) -> None:
    def texts() -> Iterator[str]:
        return (text for _, block in _blocks(database, _BLOCK_PASSAGES) for text in block)

    if (earlier := kept.statistics(texts())) is not None:
        logger.info("Going on from the passages that are encoded already")
        store.set_statistics(earlier, count)
        return
    chosen = set(np.linspace(0, count - 1, SAMPLED_TEXTS).astype(int).tolist())
    sample = [text for at, text in enumerate(texts()) if at in chosen]
    encoded = store.encoder.encode(sample)
    blocks = (block for _, block in _blocks(database, _BLOCK_PASSAGES))
    statistics = as_bytes(fit_statistics(store.encoder, blocks, encoded, store.dim))
    store.set_statistics(statistics, count)
    kept.keep(statistics, _codes(store, sample, encoded))
    kept.keep_statistics(statistics, sample)


def _wait_for_refit(database: Database) -> bool:
    """If the index has outgrown its statistics, make all its passages wait to be encoded."""
    fitted = database.fact("fitted_passages")
    if fitted >= _ENOUGH_PASSAGES:
        return False
    if database.execute("SELECT count(*) FROM passages").fetchone()[0] < 2 * fitted:
        return False
    if not database.fact("store_text"):
        logger.warning(
            "The encoder's projection was fitted to only %d passages. Fit it to all of them with: "
            "riemb index output=FOLDER renew=true data.path=TEXTS",
            fitted,
        )
        return False
    rows = database.execute(
        "SELECT slot, text, start, end FROM passages JOIN documents ON key = document "
        "WHERE slot NOT IN (SELECT slot FROM waiting)"
    )
    for slot, text, start, end in rows:
        postings.wait(database, slot, decoded(text)[start:end])
    return True


def _blocks(database: Database, size: int) -> Iterator[tuple[list[int], list[str]]]:
    rows = database.execute("SELECT slot, text FROM waiting ORDER BY slot")
    while block := rows.fetchmany(size):
        yield [slot for slot, _ in block], [decoded(text) for _, text in block]


def _codes(store: EncoderStore, texts: list[str], encoded: list[TokenVectors]) -> dict[str, Codes]:
    bases = encode_bases(store.pooler.factors(encoded).numpy())
    vectors = map(bytes, encode_vectors(text_vectors(encoded).numpy()))
    return dict(zip(texts, zip(bases, vectors, strict=True), strict=True))
