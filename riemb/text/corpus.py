"""A tokenized corpus, as memory-mapped word numbers in a folder."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riemb.errors import InputError
from riemb.text.annotations import Annotations, Annotator
from riemb.text.bags import Bags
from riemb.text.numbering import FirstPass
from riemb.text.source import Source
from riemb.text.tokenizer import Tokenizer
from riemb.text.vocabulary import Vocabulary

_BLOCK_TOKENS = 1 << 21
_LONGEST_WORD = 100_000
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Corpus:
    tokens: np.ndarray  # int32 vocabulary rows; words below the minimum count are left out
    offsets: np.ndarray  # document i is tokens[offsets[i] : offsets[i + 1]]
    vocabulary: Vocabulary
    tokenizer: Tokenizer
    annotations: Annotations
    fingerprint: str  # a hash of all of the above, whatever file they came from
    texts_hash: str  # of the texts as they were read
    read_tokens: int  # how many there were before the rare words were left out
    folder: Path | None = None  # in the cache

    @property
    def lengths(self) -> np.ndarray:
        return self.bags.lengths

    @property
    def bags(self) -> Bags:
        return Bags(self.tokens, self.offsets)


def open_corpus(folder: Path, *, mapped: bool = True) -> Corpus:
    """Open what `write_corpus` wrote. Raises ValueError, KeyError or OSError if it is damaged."""
    facts = json.loads((folder / "corpus.json").read_text("utf-8"))
    offsets = np.fromfile(folder / "offsets.bin", np.int64)
    # Copy-on-write, because torch refuses read-only memory; nothing writes to it.
    tokens = np.memmap(folder / "tokens.bin", np.int32, mode="c")
    if len(offsets) != facts["documents"] + 1 or offsets[-1] != len(tokens):
        raise InputError(f"the token cache in {folder} is incomplete")
    return Corpus(
        tokens=tokens if mapped else np.array(tokens),
        offsets=offsets,
        vocabulary=Vocabulary(facts["words"], facts["counts"]),
        tokenizer=Tokenizer(**facts["tokenizer"]),
        annotations=Annotations(**facts["annotations"]),
        fingerprint=facts["fingerprint"],
        texts_hash=facts["texts_hash"],
        read_tokens=facts["read_tokens"],
    )


def write_corpus(
    source: Source,
    tokenizer: Tokenizer,
    min_count: int,
    folder: Path,
    known: Sequence[str] = (),
    processes: int = 1,
    openings: bool = False,
    may_choose: bool = False,
) -> None:
    """Tokenize the source in one pass, then number its words by frequency in a second.

    The `known` words take the first rows, however seldom they occur. With `openings`, each
    document's first words enter the fingerprint, as they do in every stored run of densities.
    """
    draft = folder / "draft.bin"
    with draft.open("wb") as file:
        annotator = Annotator(source.exact_labels, openings=openings)
        reader = FirstPass(tokenizer, known, processes, annotator, may_choose)
        reader.write(source.read(), file)
    words, offsets = list(reader.numbers), np.array(reader.offsets, np.int64)
    if offsets[-1] == 0:
        raise InputError(f"{source.origin} {'holds no words' if len(offsets) > 1 else 'is empty'}")
    counts = np.zeros(len(words), np.int64)
    for block in _blocks(draft):
        counts += np.bincount(block, minlength=len(words))

    kept = _choose_words(words, counts, min_count, len(known), source.origin)
    rows = np.full(len(words), -1, np.int32)
    rows[kept] = np.arange(len(kept))

    described = reader.tokenizer.describe()
    facts = {
        "documents": len(offsets) - 1,
        "words": [words[number] for number in kept],
        "counts": counts[kept].tolist(),
        # Folded spellings show in the words, and a corpus that has none stays the same corpus.
        "tokenizer": {
            k: v for k, v in described.items() if v is not None and k != "fold_spellings"
        },
        "annotations": annotator.annotations(for_learning=True).columns(),
    }
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    facts |= {"tokenizer": described, "texts_hash": annotator.texts_hash}
    facts["read_tokens"] = int(counts.sum())
    with (folder / "tokens.bin").open("wb") as file:
        for tokens in _renumber(draft, rows, offsets):
            digest.update(tokens.data)
            file.write(tokens.data)
    digest.update(offsets.data)
    draft.unlink()
    (folder / "offsets.bin").write_bytes(offsets.data)
    facts["fingerprint"] = digest.hexdigest()
    (folder / "corpus.json").write_text(json.dumps(facts), "utf-8")
    # So that the folder is whole once it is renamed, even if the power fails.
    for path in folder.iterdir():
        with path.open("rb+") as written:
            os.fsync(written.fileno())


def _choose_words(
    words: list[str], counts: np.ndarray, min_count: int, known: int, origin: str
) -> list[int]:
    """The numbers of the vocabulary's words, in row order."""
    frequent = (known + np.flatnonzero(counts[known:] >= min_count)).tolist()
    # Ties go by spelling, so that the vocabulary does not depend on the documents' order.
    kept = [*range(known), *sorted(frequent, key=lambda i: (-counts[i], words[i]))]
    if not counts[kept].any():
        raise InputError(
            f"no word in {origin} reaches the minimum count of {min_count}: the most frequent, "
            f"{words[counts.argmax()]!r:.60}, occurs {counts.max()} time(s). Lower data.min_count"
        )
    for word in map(words.__getitem__, frequent):
        if word.splitlines() != [word] or _SURROGATE.search(word):
            raise InputError(
                f"a token cannot be empty, or hold a line break or a surrogate: {word!r:.60}"
            )
        if len(word) > _LONGEST_WORD:
            raise InputError(
                f"{origin} has a word of {len(word):,} characters, {word!r:.40}…, and the limit is "
                f"{_LONGEST_WORD:,}; raise data.min_count, or use another tokenizer"
            )
    return kept


def _blocks(path: Path) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        while len(block := np.fromfile(file, np.int32, _BLOCK_TOKENS)):
            yield block


def _renumber(draft: Path, rows: np.ndarray, offsets: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks of the draft's tokens as rows, without rare words; moves `offsets` to match."""
    before = offsets.copy()
    read = written = 0
    for block in _blocks(draft):
        tokens = rows[block]
        known = tokens >= 0
        inside = slice(*np.searchsorted(before, [read, read + len(block)], side="right"))
        offsets[inside] = written + np.cumsum(known)[before[inside] - read - 1]
        read += len(block)
        written += int(known.sum())
        yield tokens[known]
