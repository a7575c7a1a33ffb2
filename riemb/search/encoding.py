"""Gives the new passages of an index their densities and vectors."""

import logging
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load, save

from riemb.encoders.base import Encoded, TextEncoder
from riemb.io.bars import bar
from riemb.pooling.densities import Collection
from riemb.ranking.quantizing import encode_bases, encode_vectors
from riemb.runtime.devices import allowed_cpus
from riemb.search import postings
from riemb.search.encoded_passages import Codes, EncodedPassages, encoded_passages
from riemb.search.storage import BAG, BLOCK_SLOTS, Storage
from riemb.text.bags import Bags
from riemb.text.bm25 import inverse_frequency

logger = logging.getLogger(__name__)

_SAMPLED_PASSAGES = 256
_QUANTIZED_AT_ONCE = 128  # so that the work stays in the cache
# An encoder that was fitted to fewer passages is fitted again whenever the index has doubled.
_ENOUGH_PASSAGES = 1000
# Word vectors are stale when the tokens that came since, and have none, are this share of all.
_STALE_SHARE = 0.01

# Each block of slots, with what an index stores of them.
_Blocks = Iterator[tuple[list[int], list[Codes]]]


class Work(NamedTuple):
    """How a change is carried out. None of it changes the result."""

    threads: int | None = None
    progress: bool = False
    resume_file: Path | None = None  # keeps the passages that are encoded, until they are saved


def encode_new(storage: Storage, encoder: TextEncoder, slots: np.ndarray, work: Work) -> None:
    if encoder.pools_counts:
        blocks, count = _from_counts(storage, encoder, slots, work), len(slots)
    else:
        must_fit = _wait_for_fit(storage)
        blocks, count = _from_texts(storage, encoder, must_fit, work), storage.count_waiting()
    with bar("encoding", "passages", work.progress, total=count) as shown:
        for block, codes in blocks:
            postings.write_codes(storage, np.array(block), codes)
            shown.update(len(block))


def as_codes(encoded: Encoded) -> list[Codes]:
    vectors = (vector.tobytes() for vector in encode_vectors(encoded.vectors.numpy()))
    parts = encoded.factors.split(_QUANTIZED_AT_ONCE)
    bases = (basis for part in parts for basis in encode_bases(part.numpy()))
    return list(zip(bases, vectors, strict=True))


def _sizes(storage: Storage) -> tuple[int, int]:
    """How many passages and tokens the index has."""
    blocks = list(storage.keys_and_lengths())
    passages = sum(np.count_nonzero(keys) for _, keys, _ in blocks)
    return int(passages), sum(int(lengths.sum()) for _, _, lengths in blocks)


def _from_counts(storage: Storage, encoder: TextEncoder, slots: np.ndarray, work: Work) -> _Blocks:
    """Words are weighted by the statistics of the whole index."""
    passages, all_tokens = _sizes(storage)
    tokens = unknown = 0
    for start in range(0, len(slots), BLOCK_SLOTS):
        block = slots[start : start + BLOCK_SLOTS].tolist()
        bags = storage.bags(block)
        pairs = np.frombuffer(b"".join(bags), BAG)
        numbers, places = np.unique(pairs["term"], return_inverse=True)
        rows = storage.terms(numbers.tolist())
        terms, containing = [row[1] for row in rows], np.array([row[2] for row in rows])
        has_vector = storage.have_words(terms)
        counts = pairs["count"] * has_vector[places]
        terms, words = list(compress(terms, has_vector)), (has_vector.cumsum() - 1)[places]
        texts = Bags.of_counts(words, counts, np.array(list(map(len, bags))) // BAG.itemsize)
        idf = torch.from_numpy(inverse_frequency(containing[has_vector], passages)).float()
        collection = Collection(
            idf, torch.tensor([max(all_tokens, 1) / passages], dtype=torch.float64)
        )
        encoded = encoder.encode_counts(terms, texts, collection, work.threads or allowed_cpus())
        yield block, as_codes(encoded)
        tokens += int(pairs["count"].sum())
        unknown += int(pairs["count"].sum()) - len(texts.tokens)
    _note_unknown(storage, tokens, unknown)


def _note_unknown(storage: Storage, tokens: int, unknown: int) -> None:
    """Of the tokens that a change brought, `unknown` have no vector."""
    header = storage.header()
    if (seen := header.tokens) is None:
        header.tokens = {"all": tokens, "usual": unknown / max(tokens, 1), "new": 0}
        if unknown:
            counts = f"{unknown:,}", f"{tokens:,}"
            logger.info("The vectors lack %s of the %s tokens, which match only exactly", *counts)
    else:
        seen["all"] += tokens
        seen["new"] += unknown - seen["usual"] * tokens
        if tokens and seen["new"] > _STALE_SHARE * seen["all"]:
            logger.warning(
                "The word vectors are stale: %.0f%% of the tokens are new words, which match only "
                "exactly. Renew them with: riemb index output=%s renew=true%s",
                100 * seen["new"] / seen["all"],
                shlex.quote(str(storage.path.parent)) if storage.path else "FOLDER",
                " data.path=TEXTS" if storage.keys_without_text() else "",
            )
    storage.write_header(header)


def _wait_for_fit(storage: Storage) -> bool:
    """Whether the encoder must be fitted. If the index has outgrown it, all passages then wait."""
    header = storage.header()
    if (fitted := header.fitted_passages) is None:
        return True
    if fitted >= _ENOUGH_PASSAGES or _sizes(storage)[0] < 2 * fitted:
        return False
    if not header.store_text:
        logger.warning(
            "The encoder's projection was fitted to only %d passages. Fit it to all of them with: "
            "riemb index output=FOLDER renew=true data.path=TEXTS",
            fitted,
        )
        return False
    storage.wait_all()
    return True


def _from_texts(storage: Storage, encoder: TextEncoder, must_fit: bool, work: Work) -> _Blocks:
    """An interruption loses one block of passages."""
    if not storage.count_waiting():
        return
    with encoded_passages(work.resume_file, encoder.state().facts) as kept:
        if must_fit:
            encoder = _fitted(storage, encoder, kept, work)
        statistics = save(encoder.statistics)
        for block in storage.waiting(encoder.block_texts):
            codes = kept.find(statistics, list(block.values()))
            if new := [text for text in dict.fromkeys(block.values()) if text not in codes]:
                encoded = encoder.encode([*new], work.threads)
                new_codes = dict(zip(new, as_codes(encoded), strict=True))
                kept.keep(statistics, new_codes)
                codes |= new_codes
            yield list(block), [codes[text] for text in block.values()]
    storage.clear_waiting()


def _fitted(
    storage: Storage, encoder: TextEncoder, kept: EncodedPassages, work: Work
) -> TextEncoder:
    def texts() -> Iterator[str]:
        return (text for block in storage.waiting(BLOCK_SLOTS) for text in block.values())

    count = storage.count_waiting()
    if (earlier := kept.statistics(texts())) is not None:
        logger.info("Going on from the passages that are encoded already")
        encoder.statistics = load(earlier)
    else:
        chosen = set(np.linspace(0, count - 1, _SAMPLED_PASSAGES).astype(int).tolist())
        sample = [text for at, text in enumerate(texts()) if at in chosen]
        blocks = ([*block.values()] for block in storage.waiting(encoder.block_texts))
        encoder = encoder.fit(blocks, sample, work.threads)  # type: ignore[arg-type]
        codes = as_codes(encoder.encode([*sample], work.threads))
        statistics = save(encoder.statistics)
        kept.keep(statistics, dict(zip(sample, codes, strict=True)))
        kept.keep_statistics(statistics, sample)
    storage.write_encoder(encoder.state())
    storage.write_header(replace(storage.header(), fitted_passages=count))
    return encoder
