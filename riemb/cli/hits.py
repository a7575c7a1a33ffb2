"""Prints the documents that a search found."""

import logging
import re
import shutil
import sys
import textwrap
from dataclasses import asdict
from typing import Any

import riemb
from riemb.cli.printing import print_table
from riemb.errors import UserError
from riemb.io.terminal import printable
from riemb.text.annotations import opening
from riemb.text.labels import as_text
from riemb.text.source import quiet

logger = logging.getLogger(__name__)

# Looking a hit's text up again in a longer corpus would take longer than the search.
_MOST_TOKENS_READ = 20_000_000
_WIDEST = 100
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~、。，]+")


def describe_hits(model: Any, ranked: Any, k: int, reads: bool = True) -> list[dict[str, Any]]:
    """Each hit's id, score, text and row. A model `reads` its first words from its data."""
    if isinstance(model, riemb.Index):
        with model.reading() as stored:
            return list(map(asdict, stored.shown(ranked, k)))
    pairs = zip(ranked.rows[:k].tolist(), ranked.scores[:k].tolist(), strict=True)
    return describe_rows(model, list(pairs), reads)


def describe_rows(model: Any, hits: list[tuple[int, float]], reads: bool = True) -> list[dict]:
    ids, rows = model.document_ids, [row for row, _ in hits]
    texts: list[Any] = _openings(model, rows) if reads and model.provenance.inputs else []
    return [
        {"id": ids and ids[row], "score": score, "text": text, "row": row}
        for (row, score), text in zip(hits, texts or [None] * len(hits), strict=True)
    ]


def print_hits(model: Any, hits: list[dict[str, Any]], query: str | None = None) -> None:
    """A table, whose header says whether it lists ids or rows. A terminal gets whole paragraphs."""
    has_ids = any(hit["id"] for hit in hits)
    names = [hit["id"] or f"{'row:' * has_ids}{hit['row']}" for hit in hits]
    texts = [" ".join((hit["text"] or "").split()) for hit in hits]
    if isinstance(model, riemb.Index) and sys.stdout.isatty():
        for name, hit, text in zip(names, hits, texts, strict=True):
            fields = (f"{key}={value}" for key, value in hit["fields"].items() if value != name)
            print(
                printable(
                    "  ".join([name, f"{hit['score']:.4f}", *(f"{one:.40}" for one in fields)])
                )
            )
            width = min(shutil.get_terminal_size().columns, _WIDEST)
            lines = textwrap.fill(
                printable(text), width, initial_indent="  ", subsequent_indent="  "
            )
            print(_marked(lines, model.tokenizer, query or ""), end="\n\n" * bool(text))
        return
    labels = None if isinstance(model, riemb.Index) else model.document_labels
    columns = {
        "id" if has_ids else "row": names,
        "score": [f"{hit['score']:.4f}" for hit in hits],
        "label": [as_text(labels[hit["row"]]) for hit in hits] if labels else [],
        "text": texts if any(texts) else [],
    }
    shown = {name: cells for name, cells in columns.items() if cells}
    print_table([list(shown), *zip(*shown.values(), strict=True)])


def _marked(text: str, tokenizer: Any, query: str) -> str:
    """With the words that the query has in bold."""
    wanted = set(tokenizer(query))

    def mark(word: re.Match[str]) -> str:
        return f"\x1b[1m{word[0]}\x1b[0m" if wanted.intersection(tokenizer(word[0])) else word[0]

    return _WORD.sub(mark, text)


def _openings(model: "riemb.Model", rows: list[int]) -> list[str]:
    """The first words of these documents, read from the model's data."""
    from riemb.store.stored_texts import stored_texts

    kept = model.annotations.openings or ()
    if len(kept) and all(kept[row] is not None for row in rows):
        return [kept[row] or "" for row in rows]
    if model.document_lengths.sum() > _MOST_TOKENS_READ:
        return []
    try:
        with quiet():
            texts, wanted = stored_texts(model, "to show their first words, hits need"), set(rows)
            found = {row: opening(text) for row, text in enumerate(texts) if row in wanted}
    except (UserError, OSError) as reason:
        logger.info("%s", reason)
        return [kept[row] or "" for row in rows] if kept else []
    return [found[row] for row in rows]
