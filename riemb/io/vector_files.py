"""Reads word2vec text and binary, GloVe and fastText `.vec` files.

A text file has a word and d numbers on each line. A binary one has a word, a space and d
little-endian float32 values for each entry. Both may start with a line "count d", and binary
files always do. Memory is taken as entries arrive, never on the header's word.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from riemb.errors import InputError
from riemb.io.lines import UNDECODED, open_bytes, read_lines

logger = logging.getLogger(__name__)

_LARGEST_DIM = 65_536
_LONGEST_WORD_BYTES = 1 << 16
_BLOCK_FLOATS = 1 << 18
_SAMPLE_BYTES = 1 << 20
_SAMPLE_LINES = 100
_HEADER = re.compile(r"[ \t]*([0-9]{1,30})[ \t]+([0-9]{1,30})[ \t\r]*\n?")
_BLANKS = re.compile(r"[ \t]+")
_NUMBER = re.compile(
    r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf|infinity)", re.I
)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# fastText's magic number, the small 32-bit settings that its first models begin with, or a pickle.
_WHOLE_MODEL = re.compile(rb"\xba\x16\x4f\x2f|(?:[^\0].\0\0){2}(?:.\0\0\0){6}|\x80[\2-\5]", re.S)
# The start of a UTF-8 character, which is left where word2vec has cut a long word.
_CUT_CHARACTER = re.compile("[\udcc2-\udcf4][\udc80-\udcbf]{0,2}$")

# Each entry's place in the file, the words, and their (n, d) values.
_Block = tuple[list[int], list[str], np.ndarray]


class _Header(NamedTuple):
    claimed: int
    dim: int


def read_vectors(
    path: Path, limit: int | None = None, encoding: str | None = None
) -> tuple[list[str], np.ndarray]:
    """The first `limit` distinct words, and their `(words, d)` float32 vectors."""
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, got {limit}")
    with open_bytes(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    if _is_binary(path, sample):
        header, unit = _parse_header(path, sample.split(b"\n", 1)[0].decode()), "entry"
        assert header is not None
        blocks = _binary_blocks(path, header, encoding or "utf-8")
    else:
        header, blocks = _text_blocks(path, limit, encoding)
        unit = "line"

    words: dict[str, None] = {}
    values, entries, garbled, accented = bytearray(), 0, 0, 0
    undecoded = None
    for places, names, block in blocks:
        if not (finite := np.isfinite(block).all(1)).all():
            at = int(finite.argmin())
            raise InputError(
                f"{path}, {unit} {places[at]}: {names[at]!r:.40} has a NaN or an infinity"
            )
        fresh = []
        for at, name in enumerate(names):
            if len(words) == limit:
                break
            entries += 1
            accented += not name.isascii()
            if not name.isascii() and UNDECODED.search(name):
                if UNDECODED.search(_CUT_CHARACTER.sub("", name)):
                    undecoded = undecoded or f"{unit} {places[at]}"
                name, garbled = re.sub(f"{UNDECODED.pattern}+", "\ufffd", name), garbled + 1
            if name not in words:
                words[name] = None
                fresh.append(at)
        values += block[fresh].tobytes()
        if len(words) == limit:
            break
    if not words:
        raise InputError(f"{path} holds no vectors")
    if undecoded and 2 * garbled > accented:
        raise InputError(
            f"{path}, {undecoded}: this word is not valid {encoding or 'UTF-8'}; name the file's "
            "encoding, as in encoding=cp1252"
        )
    if header is not None and entries != header.claimed and len(words) != limit:
        logger.warning(
            "%s has %d vectors, though its header says %d", path, entries, header.claimed
        )
    if entries > len(words):
        logger.warning(
            "%s repeats %d words; each keeps its first vector", path, entries - len(words)
        )
    if garbled:
        logger.warning(
            "%s has %d words with bytes that are not %s, which became \ufffd; if it has another "
            "encoding, name it with encoding=",
            *(path, garbled, encoding or "UTF-8"),
        )
    return list(words), np.frombuffer(values, np.float32).reshape(len(words), -1)


def _is_binary(path: Path, sample: bytes) -> bool:
    first, _, body = sample.partition(b"\n")
    if _WHOLE_MODEL.match(sample):
        raise InputError(
            f"{path} is a whole fastText model or a pickle, not a file of word vectors; give "
            "fastText's .vec file, or save the vectors with gensim's save_word2vec_format"
        )
    if (header := _parse_header(path, first.decode("latin-1"))) is None:
        return False
    ending = rb"(?:[ \t][-+0-9.eE]+){%d}[ \t]*$" % min(header.dim, 2)
    if any(re.search(ending, line[-200:]) for line in body.splitlines()[:3]):
        return False
    return bool(
        _CONTROL.search(body[:4096])
        or UNDECODED.search(body[:4096].decode(errors="surrogateescape")[:-3])
    )


def _parse_header(path: Path, line: str) -> _Header | None:
    if not (match := _HEADER.fullmatch(line)):
        return None
    header = _Header(int(match[1]), int(match[2]))
    if not 1 <= header.dim <= _LARGEST_DIM:
        raise InputError(
            f"{path}, line 1: the header's dimension, {header.dim}, is not 1 to {_LARGEST_DIM}"
        )
    return header


def _check_claim(path: Path, header: _Header | None, size: int, entries: int) -> None:
    """A count that is a bit off is common; one that `size` bytes cannot hold means a cut file."""
    if header is not None and header.claimed * 2 * header.dim > size:
        raise InputError(
            f"{path}, line 1: the header claims {header.claimed:,} vectors, more than the file can "
            f"hold; it ends after {entries:,}. If it was cut on purpose, set limit={entries}"
        )


def _text_blocks(
    path: Path, limit: int | None, encoding: str | None
) -> tuple[_Header | None, Iterator[_Block]]:
    numbered = enumerate(read_lines(path, encoding, strict=False), 1)
    lines = (pair for pair in numbered if pair[1].strip(" \t\n"))
    sample = list(islice(lines, _SAMPLE_LINES))
    header = _parse_header(path, sample[0][1]) if sample else None
    if header is not None:
        del sample[0]
    dim = header.dim if header else _guess_dim(path, sample)
    # Words may be whole numbers, as a graph's nodes are, but they are not mostly fractions.
    words = [line.split()[0] for _, line in sample if line.split()]
    fractions = [word for word in words if _NUMBER.fullmatch(word) and not word.isdecimal()]
    if header is None and all(map(_NUMBER.fullmatch, words)) and 2 * len(fractions) > len(words):
        raise InputError(
            f"{path} has numbers and no words, as the projector's format has; export the vectors "
            "as word2vec text, or join them to their words with riemb.Model.from_vectors"
        )

    def blocks() -> Iterator[_Block]:
        rest, size, entries = chain(sample, lines), 0, 0
        while part := list(islice(rest, min(limit or _BLOCK_FLOATS, max(1, _BLOCK_FLOATS // dim)))):
            size += sum(len(line) for _, line in part)
            entries += len(part)
            if header and entries < header.claimed and not part[-1][1].endswith("\n"):
                raise InputError(
                    f"{path}, line {part[-1][0]}: the file is cut short here, after "
                    f"{entries - 1:,} of its {header.claimed:,} vectors"
                )
            yield _parse_lines(path, part, dim)
        _check_claim(path, header, size, entries)

    return header, blocks()


def _guess_dim(path: Path, sample: list[tuple[int, str]]) -> int:
    counts: Counter[int] = Counter()
    for _, line in sample:
        fields = _BLANKS.split(line.strip(" \t\n"))[:0:-1]
        counts[
            next(
                (at for at, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields)
            )
        ] += 1
    dim = counts.most_common(1)[0][0] if sample else 1
    if not 1 <= dim <= _LARGEST_DIM:
        raise InputError(
            f"{path} is neither a run folder nor a file of word vectors: line {sample[0][0]} is "
            f"not a word followed by 1 to {_LARGEST_DIM} numbers"
        )
    return dim


def _parse_lines(path: Path, lines: list[tuple[int, str]], dim: int) -> _Block:
    words, numbers = [], []
    for place, line in lines:
        word, _, rest = line.rstrip(" \t\n").partition(" ")
        if not word or rest.count(" ") != dim - 1 or "\t" in line or not rest:
            word, rest = _split_carefully(path, place, line, dim)
        words.append(word)
        numbers.append(rest)
    try:
        values = np.loadtxt(numbers, np.float32, delimiter=" ", comments=None, ndmin=2)
    except ValueError:
        words, numbers = map(
            list, zip(*(_split_carefully(path, *pair, dim) for pair in lines), strict=True)
        )
        values = np.loadtxt(numbers, np.float32, delimiter=" ", comments=None, ndmin=2)
    return [place for place, _ in lines], words, values


def _split_carefully(path: Path, place: int, line: str, dim: int) -> tuple[str, str]:
    """The last d fields are the numbers, and all before them is the word, which may hold spaces."""
    fields = _BLANKS.split(line.strip(" \t\n"))
    if len(fields) == dim and line[0] in " \t":
        fields.insert(0, " ")  # the word is a space
    word, numbers = fields[:-dim], fields[-dim:]
    # "route 66" is a word, but "cat 0.5" is a word and a number too many.
    spare = (
        len(word) > 1
        and _NUMBER.fullmatch(word[-1])
        and (("." in word[-1] or "e-" in word[-1]) or not any("." in number for number in numbers))
    )
    if not word or spare:
        raise InputError(
            f"{path}, line {place}: {fields[0]!r:.40} has {len(fields) - 1} numbers, not {dim}"
        )
    for number in numbers:
        if not _NUMBER.fullmatch(number):
            raise InputError(
                f"{path}, line {place}: expected {dim} numbers, and {number!r:.40} is not one"
            )
    return " ".join(word), " ".join(numbers)


def _binary_blocks(path: Path, header: _Header, encoding: str) -> Iterator[_Block]:
    width, entries, size, data = 4 * header.dim, 0, 0, b""
    with open_bytes(path) as stream:
        stream.readline()
        while more := stream.read(4 * _BLOCK_FLOATS):
            data, at, words, vectors = data + more, 0, [], []
            size += len(more)
            while 0 <= (space := data.find(b" ", at, at + _LONGEST_WORD_BYTES)) < len(data) - width:
                # The original tool ends each entry with a line feed, and gensim does not.
                word = data[at:space].lstrip(b"\r\n")
                if not word or re.search(rb"[\0\r\n]", word):
                    break
                words.append(word.decode(encoding, "surrogateescape"))
                at = space + 1 + width
                vectors.append(data[space + 1 : at])
            values = (
                np.frombuffer(b"".join(vectors), "<f4").reshape(-1, header.dim).astype(np.float32)
            )
            yield list(range(entries + 1, entries + len(words) + 1)), words, values
            entries, data = entries + len(words), data[at:]
            if len(data) > _LONGEST_WORD_BYTES + width:
                break
    if data.strip():
        raise InputError(
            f"{path}, entry {entries + 1}: the file is cut short here, or its vectors do not have "
            f"the header's {header.dim} dimensions"
        )
    _check_claim(path, header, size, entries)
