"""Texts that are read several times, a block at a time, so that memory stays flat."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from riemb.errors import InputError
from riemb.io.bars import bar
from riemb.text.bags import Texts
from riemb.text.given import memory_source
from riemb.text.source import Document, Source, repeatable

Item = TypeVar("Item")
BLOCK_TEXTS = 1024


class Passes(NamedTuple):
    source: Source
    size: int
    progress: bool

    def blocks(self, title: str, rows: Iterable[int] | None = None) -> Iterator[list]:
        """The texts in order, or those at these rows."""
        wanted = range(self.size) if rows is None else set(rows)
        texts = (one.text for row, one in enumerate(self.source.read()) if row in wanted)
        return in_blocks(texts, title, self.progress, len(wanted))

    def without(self, rows: set[int]) -> "Passes":
        def read() -> Iterator[Document]:
            return (one for row, one in enumerate(self.source.read()) if row not in rows)

        return Passes(replace(self.source, read=read), self.size - len(rows), self.progress)


@contextmanager
def passes_over(texts: Texts, progress: bool = False) -> Iterator[Passes]:
    with repeatable(memory_source(texts)) as source:
        if not (size := sum(1 for _ in source.read())):
            raise InputError("the list of texts is empty")
        yield Passes(source, size, progress)


def in_blocks(
    items: Iterable[Item], title: str, progress: bool, total: int | None = None
) -> Iterator[list[Item]]:
    rest = iter(items)
    with bar(title, "texts", progress, total=total) as shown:
        while block := list(islice(rest, BLOCK_TEXTS)):
            yield block
            shown.update(len(block))


def sample_rows(count: int, most: int, seed: int) -> list[int]:
    """All the rows, or a random sample of them, in order."""
    return sorted(np.random.default_rng(seed).choice(count, min(count, most), False).tolist())
